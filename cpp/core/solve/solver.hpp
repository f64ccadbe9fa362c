// From moments to a fit: the normal equations XᵀX·coef = Xᵀy.
#pragma once

#include "core/solve/factorisation.hpp"
#include "core/solve/solution.hpp"
#include "core/sums/moments.hpp"

namespace fast_ols {

class Solver {
 public:
  // Solves, with zeros for dependent columns. There must be at least one row.
  // `digits` may be float64 if the moments have no more.
  Solver(const Moments& moments, const Model& model, Workers& workers,
         Digits digits = Digits::extended, FactorHints hints = {});

  // The moments as the model sees them: about zero if it has no intercept, and with its ridge.
  const Moments& system() const { return system_; }
  const Factorisation& factorisation() const { return factorisation_; }
  const Matrix& coef() const { return solution_.coef; }
  double rss(Index t) const { return solution_.by_target(Solution::kRss, t); }

  void set_rss(Index t, double rss) { solution_.by_target.set(Solution::kRss, t, extended(rss)); }

  // Applies the model's rule for dependent columns. `noise` is the relative error of the moments.
  Solution finish(double noise, Workers& workers) &&;

 private:
  Matrix about_mean() const;
  bool spans_constant(double noise) const;

  const Moments& moments_;
  Moments transformed_;
  const Moments& system_;
  std::vector<double> tolerance_;
  Factorisation factorisation_;
  Solution solution_;
};

}  // namespace fast_ols
