// Solves with XᵀX by the cheapest LDLT that its condition allows.
#pragma once

#include "core/solve/ldlt.hpp"

namespace fast_ols {

// Tries float64 first: Eigen's LDLT for a small matrix, and the blocked one for a large one.
// Float64 cannot tell a small residual from none, so if a column might be dependent, or digits
// would be lost, it starts again in double-double, where the rank rule decides.
class Factorisation {
 public:
  Factorisation(Matrix gram, const std::vector<double>& tolerance, Index most_rank,
                Workers& workers);

  const Matrix& gram() const { return gram_; }
  bool is_dependent(Index j) const { return ldlt_ ? ldlt_->is_dependent(j) : inverse_(j, j) == 0; }

  // Null unless double-double was needed. Without it, every dependent column is void.
  const Ldlt* extended_ldlt() const {
    return ldlt_ && ldlt_->digits() == Digits::extended ? &*ldlt_ : nullptr;
  }

  // About ‖S·(XᵀX)⁻¹·S‖, over the independent columns, where S² is the diagonal of XᵀX or the one
  // given. The former is κ² within a factor of p.
  double inverse_norm() const { return inverse_norm_; }
  double inverse_norm(const double* squares, Index step = 1) const;

  // Sets x = (XᵀX)⁻¹·b to these digits, and takes xᵀ·b from each of `squares`, which turns yᵀy into
  // the residual sum of squares. All three are double-double.
  void solve(const View& x, const View& b, const View& squares,
             Digits digits = Digits::extended) const;

 private:
  bool try_float64(const std::vector<double>& tolerance, Index most_rank, Workers& workers);
  void solve_once(const View& x, const View& b) const;

  Matrix gram_;
  Matrix inverse_;  // from Eigen, when there is no `ldlt_`
  std::optional<Ldlt> ldlt_;
  double inverse_norm_ = 0;
};

}  // namespace fast_ols
