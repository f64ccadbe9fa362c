// Measures the peak rate of multiply-adds, for the benchmarks.
#pragma once

#include "kernels/simd.hpp"

namespace fast_ols {
namespace {

double spin(Index steps) {
  constexpr int kChains = 12;
  Doubles sums[kChains], one = splat(1.0);
  FAST_OLS_UNROLL
  for (int chain = 0; chain < kChains; ++chain) sums[chain] = splat(chain);
  for (Index step = 0; step < steps; ++step) {
    FAST_OLS_UNROLL
    for (Doubles& sum : sums) add_product(sum, one, one);
  }
  FAST_OLS_UNROLL
  for (int chain = 1; chain < kChains; ++chain) sums[0] += sums[chain] - chain;
  return 2 * sum_lanes(sums[0]);
}

}  // namespace
}  // namespace fast_ols
