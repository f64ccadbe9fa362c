// Coordinates in which the design is orthonormal. Covariances are formed there, because in the
// columns' own coordinates they would lose κ² of their digits.
#pragma once

#include "core/inference/condition.hpp"

namespace fast_ols {

class Basis {
 public:
  // A solution through X·Xᵀ has none. The matrices are float64 where that keeps ten digits.
  Basis(const Solution& solution, Workers& workers);

  Index size() const { return to_unit_.columns; }  // the rank, counting the intercept

  // A row for the intercept and one for each slope, in scaled units. The classical
  // covariance is σ² times this times its transpose.
  const Matrix& parameters() const { return parameters_; }

  // Takes [1, x - centre] to these coordinates.
  const Matrix& to_unit() const { return to_unit_; }

  // out = a panel's rows [1, x - centre] in these coordinates. Their squared norms are leverages.
  void transform(const Panel& panel, const View& out, Upcoming upcoming = {}) const;

  // The fitted values, a column for each target, and a constant, in these coordinates. With an
  // intercept, the first coordinate is the constant's, and the fitted values' own is left zero.
  const Matrix& fitted() const { return fitted_; }
  const Matrix& constant() const { return constant_; }

  // Each feature's sum of squares, about its mean if the model holds a constant.
  const std::vector<double>& column_squares() const { return column_squares_; }

 private:
  void describe_fit(const Solution& solution, const std::vector<Index>& kept, const View& triangle,
                    Workers& workers);

  Matrix to_unit_;
  std::vector<Index> heights_;  // of the nonzero part of each of its columns
  Matrix parameters_;
  Matrix fitted_;
  Matrix constant_;
  std::vector<double> column_squares_;
};

}  // namespace fast_ols
