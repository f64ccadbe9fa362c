// Solves with XᵀX by the cheapest factorisation that its condition allows.
#pragma once

#include "core/solve/cholesky.hpp"
#include "core/solve/ldlt.hpp"

namespace fast_ols {

// A float64 factor, which may serve again for a matrix that differs by the rounding of its sums.
struct Float64Factor {
  std::shared_ptr<const Cholesky> cholesky;
  double inverse_norm = 0;
  bool of_other_sums = false;
};

struct FactorHints {
  Float64Factor earlier{};
  // The sums are too coarse for the rank rule, so doubtful columns are left undecided.
  bool provisional = false;
  // A column is doubtful if it would take the norm of the scaled inverse above this.
  double limit = kRefinedInverseNorm;
};

// Factors in float64: by Eigen's LDLT for a small matrix, and by `Cholesky` for a large one.
// Refinement against the double-double matrix then restores the digits. Float64 cannot tell a small
// residual from none, so such a column is doubtful: it is set aside, and its residual alone is
// refined until the rank rule can decide. If one proves independent, or refinement would be slow,
// the whole matrix is factored in double-double.
class Factorisation {
 public:
  // `gram` is symmetric, with both triangles filled in.
  Factorisation(Matrix gram, const std::vector<double>& tolerance, Index most_rank,
                Workers& workers, FactorHints hints = {});

  const Matrix& gram() const { return gram_; }
  bool is_dependent(Index j) const;

  // Doubtful columns of provisional sums. Meanwhile they count as dependent. If float64 cannot
  // serve the rest either, this lists all the columns, and solutions mean nothing.
  const std::vector<Index>& undecided() const { return undecided_; }

  // Their regressions on all the independent columns, in float64.
  Matrix slopes_of_undecided(Workers& workers) const;

  // Has no `cholesky` if the matrix is small, or needed double-double.
  const Float64Factor& float64_factor() const { return factor_; }

  // For each of these dependent columns, in rising order, (-c, 1, 0): the combination of it and the
  // independent columns before it that is its residual. None may be void.
  Matrix residual_combinations(const std::vector<Index>& columns, Workers& workers) const;

  // About ‖S·(XᵀX)⁻¹·S‖, over the independent columns, where S² is the diagonal of XᵀX or the one
  // given. The former is κ² within a factor of p.
  double inverse_norm() const { return inverse_norm_; }
  double inverse_norm(const double* squares, Index step = 1) const;

  // Sets x = (XᵀX)⁻¹·b to these digits, and takes xᵀ·b from each of `squares`, which turns yᵀy into
  // the residual sum of squares. All three are double-double.
  void solve(const View& x, const View& b, const View& squares, Digits digits = Digits::extended,
             Workers* workers = nullptr) const;

 private:
  bool try_small(const std::vector<double>& tolerance);
  bool try_large(const std::vector<double>& tolerance, Index most_rank, const FactorHints& hints,
                 Workers& workers);
  bool refines_quickly(Workers& workers) const;
  bool are_dependent(const std::vector<Index>& doubtful, const std::vector<double>& tolerance,
                     Workers& workers);
  double estimate_inverse_norm(const double* squares, Index step) const;
  void solve_once(const View& x, const View& b, const Index* ends) const;
  void refine(const View& x, const View& residual, const View& step, const Index* ends,
              Workers* workers) const;

  Matrix gram_;
  // One of these three is in use.
  Matrix inverse_;
  Float64Factor factor_;
  std::optional<Ldlt> ldlt_;

  double inverse_norm_ = 0;
  std::vector<Index> undecided_;
  Matrix combinations_;  // of the doubtful columns, once they have proved dependent
};

// Refining so many doubtful columns takes about as long as the whole work in extended precision.
inline bool are_too_many(Index doubtful, Index columns) { return 16 * doubtful > columns; }

}  // namespace fast_ols
