// The pass: XᵀX and Xᵀy in one blocked, threaded reading of the rows.
#pragma once

#include "core/data/panel.hpp"

namespace fast_ols {

enum class Precision { float32, float64, extended };

inline Precision precision_of(Digits digits) {
  return digits == Digits::extended ? Precision::extended : Precision::float64;
}

inline Digits digits_of(Precision precision) {
  return precision == Precision::extended ? Digits::extended : Digits::float64;
}

struct Plan {
  Scaling scaling;
  Precision precision = Precision::float64;
  Missing missing = Missing::raise;
  // If given (p × k), y - X·guess stands in for y, so that a close fit's rss does not cancel.
  Matrix guess{};
  // Leaves out XᵀX, for a second look at the targets.
  bool targets_only = false;
};

// With Z = √w·[1, X, y] shifted and scaled as planned, `products` is the upper part of ZᵀZ down to
// the last feature's row, and one more row that holds each target's square. YᵀY is never formed.
// With `targets_only`, the features' columns give way to a full column 0.
struct Sums {
  Matrix products;
  Tally tally;
};

inline void add_sums(Sums& total, const Sums& part) {
  kernels().add(total.products, part.products);
  total.tally += part.tally;
}

// Longer panels spread the cost of summing a tile's lanes; shorter ones stay in cache. The extended
// sums' error grows with the square of the length.
inline Index longest_panel(Precision precision, Index features) {
  if (precision == Precision::extended) return 128;
  return features <= 10 ? 512 : 256;
}

// Whether XᵀX is summed from strips, or else as dot products, which waste less on few columns.
inline bool takes_strips(Precision precision, Index features) {
  constexpr Index kFewestFeatures = 128;
  return precision == Precision::float32 || features >= kFewestFeatures;
}

// The bits depend on the rows and the plan, and not on the number of threads.
Sums cross_products(const Table& table, Rows rows, const Plan& plan, Workers& workers);

}  // namespace fast_ols
