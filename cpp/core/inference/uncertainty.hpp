// Standard errors, tests and the variances of predictions, under a classical or a robust
// covariance.
#pragma once

#include "core/inference/sandwich.hpp"
#include "core/inference/statistics.hpp"

namespace fast_ols {

// Results are in the data's own units, with a column or an entry for each target. A *combination*
// has a factor for the intercept and one for each slope. What is zero by construction is NaN.
class Uncertainty {
 public:
  // `sandwich` is null for classical errors. All must outlive this.
  Uncertainty(const Solution& solution, const Statistics& statistics, const Basis& basis,
              const Sandwich* sandwich, Workers& workers)
      : solution_(solution),
        statistics_(statistics),
        basis_(basis),
        sandwich_(sandwich),
        workers_(workers) {}

  // Of the sandwich's parameters: 1 where the variance is zero by construction.
  Matrix void_parameters() const;

  Matrix errors() const;
  Matrix covariance(Index target) const;

  // Of each row of `combinations`.
  Matrix errors_of(const View& combinations) const;

  // Wald's quadratic form, for combinations·parameters - gaps = their values under the hypothesis.
  std::vector<double> wald(const View& combinations, const View& gaps) const;

  // The same for combinations that are written in the basis, with gaps in scaled units.
  std::vector<double> wald_in_basis(const View& directions, const View& gaps) const;

  // The same against a constant alone, or against nothing if the model holds none.
  std::vector<double> wald_of_model() const;

  // The standard errors of predictions. With `weights`, which has one entry or one for each row,
  // those of new observations.
  void prediction_errors(const Table& table, const View& weights, const View& out) const;

 private:
  // Combinations as rows in the basis, each scaled by 2^-exponent.
  std::pair<Matrix, std::vector<int>> in_basis(const View& combinations) const;
  std::vector<double> forms(const View& directions, const View& middle) const;
  std::vector<double> lone_variances(const View& directions) const;
  double settled(const Variances& variances, Index target) const;

  const Solution& solution_;
  const Statistics& statistics_;
  const Basis& basis_;
  const Sandwich* sandwich_;
  Workers& workers_;
};

// Variance inflation factors. Infinite in a dependence, and NaN for a stand-in for the intercept.
std::vector<double> inflation_factors(const Solution& solution, const Basis& basis);

}  // namespace fast_ols
