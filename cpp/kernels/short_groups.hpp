// The sums of short groups of a few columns, each held whole in registers.
#pragma once

#include "kernels/lane_jobs.hpp"
#include "kernels/simd.hpp"

namespace fast_ols {
namespace {

template <int Features>
void sum_groups_of(const ShortGroups job) {
  constexpr PackedSums kPacked{Features, 1};
  constexpr int kColumns = kPacked.columns(), kSize = kPacked.size();
  Integers lanes;
  for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = lane;
  Index fetched = 0;
  for (Index g = 0; g < job.sums.rows; ++g) {
    const Index first = job.starts[g] - job.starts[0], end = job.starts[g + 1] - job.starts[0];
    Doubles sums[kSize] = {}, centre[kColumns];
    Integers used{};
    FAST_OLS_UNROLL
    for (int j = 1; j < kColumns; ++j)
      centre[j] = splat(job.centres(g, j - 1) = job.panel(first, j));
    for (Index i = first; i < end; i += kLanes) {
      if (fetched < job.upcoming.count)
        prefetch_range(job.upcoming.pieces[fetched++], 0, kPieceBytes);
      const Integers inside = lanes < end - i;
      Doubles z[kColumns];
      z[0] = inside ? load<Doubles>(&job.panel(i)) : Doubles{};
      used -= z[0] > 0;
      FAST_OLS_UNROLL
      for (int j = 1; j < kColumns; ++j) {
        z[j] = ((inside ? load<Doubles>(&job.panel(i, j)) : centre[j]) - centre[j]) * z[0];
      }
      FAST_OLS_UNROLL
      for (int j = 0; j < kColumns; ++j) {
        FAST_OLS_UNROLL
        for (int c = 0; c <= j; ++c) add_product(sums[kPacked.start(j) + c], z[c], z[j]);
      }
    }
    FAST_OLS_UNROLL
    for (int entry = 0; entry < kSize; ++entry) job.sums(g, entry) = sum_lanes(sums[entry]);
    job.rows[g] = sum_lanes(used);
  }
}

template <int Features = 1>
void sum_groups(const ShortGroups& job) {
  if constexpr (Features < ShortGroups::kMostFeatures) {
    if (job.panel.columns > 2 + Features) return sum_groups<Features + 1>(job);
  }
  sum_groups_of<Features>(job);
}

}  // namespace
}  // namespace fast_ols
