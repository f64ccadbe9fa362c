// The classical statistics of a solution, in the data's own units. One fit and many fits share
// them.
#pragma once

#include "core/inference/basis.hpp"

namespace fast_ols {

// A sum of frequency weights, as a whole number if it is one.
inline double tidy_count(double sum) {
  const double whole = std::round(sum);
  return std::abs(sum - whole) <= kCountRounding * sum ? whole : sum;
}

// The number of rows used, or the sum of their frequency weights.
double count_observations(const Solution& solution, bool frequency);

// The correct digits that the promise leaves at a condition number above kWarnedCondition.
inline int sure_digits(double condition) {
  return static_cast<int>(std::floor(-std::log10(10 * std::min(condition, 1e300) * kRoundoff)));
}

// Parameter 0 is the intercept, whether or not the model has one, and 1 + j is slope j.
// A statistic that the data do not define is NaN.
class Statistics {
 public:
  Statistics(const Solution& solution, double n_obs) : solution_(solution), n_obs_(n_obs) {}

  double n_obs() const { return n_obs_; }
  Index rank() const;  // with the intercept and the absorbed parameters
  double df_resid() const { return std::max(0.0, n_obs_ - static_cast<double>(rank())); }

  double rss(Index t) const;
  double residual_norm(Index t) const;  // √rss, which stays in range where rss does not
  double sigma(Index t) const;
  double r2(Index t) const { return 1 - unexplained(t); }
  double adjusted_r2(Index t) const;
  // Of normal errors. Analytic weights are precisions, and so enter the density.
  double log_likelihood(Index t, bool frequency) const;

  bool is_determined(Index parameter) const;
  // The power of two that takes a parameter from scaled units to the data's.
  int exponent(Index parameter, Index t) const;
  double scaled_variance(Index t) const { return scaled_rss(t) / freedom(); }  // σ²
  double to_stderr(Index parameter, Index t, double scaled_variance) const;

  // A row for each parameter and a column for each target.
  Matrix classical_errors(const Basis& basis) const;

 private:
  double scaled_rss(Index t) const { return solution_.by_target(Solution::kRss, t); }
  int residual_exponent(Index t) const;
  double freedom() const { return df_resid() > 0 ? df_resid() : kNan; }
  double unexplained(Index t) const;

  const Solution& solution_;
  double n_obs_;
};

// The squared norm of each row.
std::vector<double> row_squares(const View& matrix);

}  // namespace fast_ols
