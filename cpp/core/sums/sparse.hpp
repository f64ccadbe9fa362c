// The moments of sparse features, from their entries alone.
#pragma once

#include <span>

#include "core/sums/moments.hpp"

namespace fast_ols {

// Compressed rows, in each of which the columns increase.
struct SparseRows {
  std::span<const Index> starts, columns;
  std::span<const double> values;
};

// The table gives valid targets and weights, and features that are all zero and stand for these.
// Sparse columns cannot be shifted or scaled, so there is no result if any needs to be.
std::optional<Moments> accumulate_sparse(const SparseRows& x, const Table& table, Workers& workers);

}  // namespace fast_ols
