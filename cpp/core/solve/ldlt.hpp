// XᵀX = L·D·Lᵀ in column order, blocked and threaded, in double-double.
#pragma once

#include "core/solve/rank.hpp"
#include "core/support/parallel.hpp"

namespace fast_ols {

class Ldlt {
 public:
  // Reads the lower triangle. A dependent column is passed over: solutions are zero there.
  Ldlt(const View& gram, RankRule rule, Workers& workers);

  bool is_dependent(Index j) const { return inverse_pivots_(j) == 0; }
  Extended inverse_pivot(Index j) const { return inverse_pivots_.get(j); }
  // The squared residual of column j on the independent columns before it.
  double pivot(Index j) const { return factors_(j, j); }

  // b = (L·D·Lᵀ)⁻¹·b, in the precision of b.
  void solve(const View& b) const;

  // b = L⁻ᵀ·b, where b's missing last rows count as zero. For the unit vector of column j this
  // gives (-c, 1): the combination of columns that is j's residual.
  void back_substitute(const View& b) const;

 private:
  void factor_block(Index first, const View& scaled, RankRule& rule);

  Matrix factors_;  // L below the diagonal, D on it, and Lᵀ above it
  Matrix inverse_pivots_;
};

}  // namespace fast_ols
