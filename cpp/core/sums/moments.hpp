// All that least squares needs to know about some rows. Arrays, streams, partitions and groups
// all come down to this, and it merges without loss.
#pragma once

#include "core/sums/cross_products.hpp"

namespace fast_ols {

struct Moments {
  Index features = 0;
  Index targets = 0;
  Tally tally;
  Scaling scaling;  // Its centre is the weighted mean, rounded.
  std::vector<double> stored_unit;
  // Double-double, in scaled units. Row 0 holds the weight and what the centre misses of
  // each mean. Below are the centred XᵀX and Xᵀy, and the last row holds each target's centred
  // square.
  Matrix products;

  Index columns() const { return features + targets; }
  Extended weight() const { return products.get(0, 0); }
  Extended mean_remainder(Index j) const { return products.get(0, 1 + j); }
  Extended mean(Index j) const { return extended(scaling.centre[j]) + mean_remainder(j); }
  View xx() const { return products.block(1, 1, features, features); }
  View xy() const { return products.block(1, 1 + features, features, targets); }
  View yy() const { return products.block(1 + features, 1 + features, 1, targets); }

  double centred_square(Index j) const { return products(1 + std::min(j, features), 1 + j); }
  double uncentred_square(Index j) const {
    return centred_square(j) + weight().hi * square(scaling.centre[j]);
  }
};

// Centres the sums in place. After a pass over the targets only, XᵀX comes from `earlier`, whose
// storage is taken over.
Moments to_moments(Sums sums, const Table& table, const Plan& plan, Moments* earlier,
                   Workers& workers);

// For other columns of the same rows: the tally and the weight are kept, and all else is zero.
Moments with_zero_columns(const Moments& moments, Index features, Index targets);

Moments merge(const Moments& a, const Moments& b);
Moments select_features(const Moments& moments, const std::vector<Index>& features);

// Whether these could be the same rows, cut into other batches or put in another order.
bool are_alike(const Moments& a, const Moments& b);

// A copy with other exponents.
Moments rescaled(const Moments& moments, const std::vector<int>& exponent, int weight_exponent);

// Takes the products about zero instead of the mean, in place, for a model without an intercept.
void move_origin_to_zero(Moments& moments);

// Targets in a task of the steps that treat each target alone.
constexpr Index kTargetsPerTask = 512;

}  // namespace fast_ols
