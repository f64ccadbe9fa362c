// The coordinates in which rows are summed.
#pragma once

#include <vector>

#include "core/data/survey.hpp"

namespace fast_ols {

// Column j is read as x·2^-exponent[j] - centre[j], and a weight as w·2^-weight_exponent.
// Rows are shifted before they are squared: a Unix timestamp would otherwise spend all sixteen
// digits on its mean. The exponents are zero unless squares would overflow or underflow.
struct Scaling {
  std::vector<double> centre;
  std::vector<int> exponent;
  int weight_exponent = 0;  // even, so that √w scales exactly

  Scaling() = default;
  explicit Scaling(Index columns) : centre(columns), exponent(columns) {}
  double scaled_ridge(Index j, double ridge) const {
    return times_two_to(ridge, -2 * exponent[j] - weight_exponent);
  }
  bool is_scaled(Index first, Index count) const;
  bool is_scaled() const { return is_scaled(0, std::ssize(exponent)); }
};

// Centres each column on a median of a few rows from all over: data arrive sorted, and the first
// row may be an outlier or weigh nothing. A constant column becomes exactly zero.
// For extended sums, a column whose sample straddles zero stays put: carrying what a shift rounds
// away would double the work.
void centre_on_sample(Scaling& scaling, const Table& table, Rows rows, Missing missing,
                      Digits digits = Digits::float64);

// Sets the exponents that bring each column, and the weights, to about 1, and centres anew.
void scale_to_unit(Scaling& scaling, const Table& table, Rows rows, Missing missing,
                   Workers& workers);

}  // namespace fast_ols
