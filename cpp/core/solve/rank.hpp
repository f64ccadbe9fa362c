// The rank decision. A column is dependent when the rounding of the stored values could explain
// what sets it apart from the earlier ones:
//
//   ‖x_j - Σ c_i x_i‖  <=  tolerance_j + Σ |c_i|·tolerance_i
//
// Each tolerance grows with its column, so neither units nor repeated rows change the outcome.
#pragma once

#include <vector>

#include "core/support/matrix.hpp"
#include "core/support/tolerances.hpp"

namespace fast_ols {

// The norm of what rounding may have done to a column: in its dtype, and in our own sums.
inline double rank_tolerance(double stored_unit, double uncentred_square, double square_in_system) {
  return stored_unit * std::sqrt(uncentred_square) +
         kExtendedResolution * std::sqrt(std::max(square_in_system, 0.0));
}

// Zero, or constant beside an intercept: dependent whatever the other columns are.
inline bool is_void(double square_in_system, double tolerance) {
  return square_in_system <= square(tolerance);
}

// Judges the columns of an unpivoted LDLT as it reaches them.
class RankRule {
 public:
  RankRule(const std::vector<double>& tolerance, Index most_rank);

  // `lower` holds L up to column j, and `pivot` is column j's squared residual.
  bool is_dependent(const View& lower, Index j, double pivot);

 private:
  double tolerance_of_residual(const View& lower, Index j) const;

  const std::vector<double>& tolerance_;
  std::vector<double> bounds_;  // on the right-hand side above, for each column so far
  Index room_;
};

// The right-hand side above, for the combination (-c, 1).
double combined_tolerance(const View& combination, const std::vector<double>& tolerance);

// No column can be dependent while the inverse of XᵀX with a unit diagonal is below this norm.
double safe_inverse_norm(const View& gram, const std::vector<double>& tolerance);

}  // namespace fast_ols
