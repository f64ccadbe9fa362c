#include "core/inference/statistics.hpp"

#include <numbers>

namespace fast_ols {

double count_observations(const Solution& solution, bool frequency) {
  return frequency ? tidy_count(times_two_to(solution.weight, solution.scaling.weight_exponent))
                   : static_cast<double>(solution.tally.rows);
}

Index Statistics::rank() const {
  const Index columns = solution_.rank + solution_.model.intercept + solution_.absorbed;
  // A ridge makes every column independent, however few the observations.
  const double most = std::max(n_obs_, static_cast<double>(solution_.tally.rows));
  return static_cast<double>(columns) <= most ? columns : static_cast<Index>(most);
}

int Statistics::residual_exponent(Index t) const {
  return exponent(0, t) + solution_.scaling.weight_exponent / 2;
}

double Statistics::rss(Index t) const {
  return times_two_to(scaled_rss(t), 2 * residual_exponent(t));
}

double Statistics::residual_norm(Index t) const {
  return times_two_to(std::sqrt(scaled_rss(t)), residual_exponent(t));
}

double Statistics::sigma(Index t) const {
  return times_two_to(std::sqrt(scaled_variance(t)), residual_exponent(t));
}

double Statistics::unexplained(Index t) const {
  const double total = solution_.by_target(Solution::kTotalSquare, t);
  return total > 0 ? scaled_rss(t) / total : kNan;
}

double Statistics::adjusted_r2(Index t) const {
  return 1 - unexplained(t) * ((n_obs_ - solution_.holds_constant) / freedom());
}

double Statistics::log_likelihood(Index t, bool frequency) const {
  const double log_variance = std::log(scaled_variance(t) * df_resid() / n_obs_) +
                              2 * residual_exponent(t) * std::numbers::ln2;
  return -n_obs_ / 2 * (log_variance + std::log(2 * std::numbers::pi) + 1) +
         (frequency ? 0 : solution_.tally.log_weights / 2);
}

bool Statistics::is_determined(Index parameter) const {
  return parameter ? solution_.status[parameter - 1] == Status::determined
                   : solution_.model.intercept && solution_.intercept_determined;
}

int Statistics::exponent(Index parameter, Index t) const {
  const std::vector<int>& exponents = solution_.scaling.exponent;
  return exponents[solution_.features() + t] - (parameter ? exponents[parameter - 1] : 0);
}

double Statistics::to_stderr(Index parameter, Index t, double variance) const {
  return is_determined(parameter) ? times_two_to(std::sqrt(variance), exponent(parameter, t))
                                  : kNan;
}

Matrix Statistics::classical_errors(const Basis& basis) const {
  const std::vector<double> squares = row_squares(basis.parameters());
  const Matrix errors(std::ssize(squares), solution_.targets(), Digits::float64);
  for (Index t = 0; t < errors.columns; ++t) {
    const double variance = scaled_variance(t);
    for (Index j = 0; j < errors.rows; ++j) errors(j, t) = to_stderr(j, t, squares[j] * variance);
  }
  return errors;
}

std::vector<double> row_squares(const View& matrix) {
  std::vector<double> squares(matrix.rows);
  for (Index j = 0; j < matrix.columns; ++j) {
    const double* values = matrix.column(j);
    for (Index i = 0; i < matrix.rows; ++i) squares[i] += square(values[i]);
  }
  return squares;
}

}  // namespace fast_ols
