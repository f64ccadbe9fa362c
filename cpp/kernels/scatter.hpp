// Adds each row's products to the sums of its own group. The columns lie along the lanes.
#pragma once

#include "kernels/lane_jobs.hpp"
#include "kernels/simd.hpp"

namespace fast_ols {
namespace {

template <int Columns>
Index scatter_rows(const ScatteredRows job) {
  using Quad = Vector<double, 4>;
  constexpr GroupSums kLayout{Columns};
  constexpr Index kSize = kLayout.size();
  constexpr int kQuads = (Columns + 3) / 4;
  for (Index entry = 0; entry < job.count; ++entry) {
    if (entry < job.upcoming.count) prefetch_range(job.upcoming.pieces[entry], 0, kPieceBytes);
    const double* ahead = job.sums + job.entries[entry + ScatteredRows::kLookahead].group * kSize;
    prefetch_range(ahead, 0, kSize * sizeof(double));

    const Index i = job.entries[entry].row;
    double* sums = job.sums + job.entries[entry].group * kSize;
    const double root = job.panel(i);
    const auto cell = [&](int j) { return j == 0 ? 1 : j < Columns ? job.panel(i, j) : 0; };
    if (sums[GroupSums::kRows] == 0) {
      for (int j = 1; j < Columns; ++j) sums[kLayout.centre() + j] = cell(j);
    }
    Quad z[kQuads];
    FAST_OLS_UNROLL
    for (int q = 0; q < kQuads; ++q) {
      const Quad raw{cell(4 * q), cell(4 * q + 1), cell(4 * q + 2), cell(4 * q + 3)};
      z[q] = (raw - load<Quad>(sums + kLayout.centre() + 4 * q)) * root;
    }
    FAST_OLS_UNROLL
    for (int j = 1; j < Columns; ++j) {
      FAST_OLS_UNROLL
      for (int q = 0; q <= j / 4; ++q) {
        double* entries = sums + kLayout.start(j) + 4 * q;
        store(entries, fused(z[q], splat<Quad>(z[j / 4][j % 4]), load<Quad>(entries)));
      }
    }
    sums[0] += root * root;
    sums[GroupSums::kRows] += root > 0;
    if (++sums[GroupSums::kTerms] == GroupSums::kMostTerms) return entry + 1;
  }
  return job.count;
}

template <int Columns = 3>
Index scatter(const ScatteredRows& job) {
  if constexpr (Columns < GroupSums::kMostColumns) {
    if (job.panel.columns > Columns) return scatter<Columns + 1>(job);
  }
  return scatter_rows<Columns>(job);
}

}  // namespace
}  // namespace fast_ols
