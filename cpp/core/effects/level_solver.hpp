// From level sums to effects, by conjugate gradients on the reduced system.
//
// Well-mixed graphs need only the diagonal as a preconditioner. When that proves slow, approximate
// Cholesky factors take over: first of each factor's own graph, and then of each pair's as well.
// Last, they eliminate any dense cores too.
#pragma once

#include "core/effects/reduced_system.hpp"

namespace fast_ols {

class LevelSolver {
 public:
  LevelSolver(const LevelGraph& graph, Workers& workers);

  // Norms of weighted columns, as shares of their sizes.
  struct Outcome {
    double explained;  // of the effects
    double error;      // an estimate, with what rounding does to the sums and to the effects' use
  };

  // Replaces float64 sums by effects. Each column's sums are rounded like those of a column whose
  // norm is its size.
  std::vector<Outcome> solve(const LevelTable& sums, const std::vector<double>& sizes,
                             Workers& workers);

  // Random effects, in one column, that add up to nothing in every row.
  LevelTable null_effects(Workers& workers);

 private:
  enum class Stage { diagonal, single_factors, pairs, thorough };
  struct PairTerm {
    std::vector<double> signs;  // of each unknown, and zero for those of other factors
    ApproximateCholesky factor;
  };
  template <class L>
  class Block;

  template <class L>
  void converge(std::vector<Block<L>>& blocks, Workers& workers);
  bool can_strengthen() const;
  void strengthen(Workers& workers);
  void measure_rounding();
  double weight_of(Index unknown) const;

  // out = an approximate solution for `residual`. All three have a place for the ground.
  template <class L>
  void precondition(const std::vector<L>& residual, std::vector<L>& out,
                    std::vector<L>& scratch) const;

  const LevelGraph& graph_;
  ReducedSystem system_;
  Stage stage_ = Stage::diagonal;
  std::vector<double> inverse_diagonal_;
  std::optional<ApproximateCholesky> single_factors_;
  std::vector<PairTerm> pairs_;
  double rounding_ = 0;  // the error that the sums' rounding leaves, as a share of the column
};

}  // namespace fast_ols
