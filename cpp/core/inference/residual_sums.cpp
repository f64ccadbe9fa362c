#include "core/inference/residual_sums.hpp"

#include "core/fit/accumulate.hpp"
#include "core/inference/predict.hpp"
#include "core/inference/robust_tolerances.hpp"

namespace fast_ols {
namespace {

// Whether the error of rss may exceed these shares of itself and of y's centred squares.
bool rss_error_exceeds(const Solution& solution, double of_rss, double of_total) {
  const Index p = solution.features();
  if (solution.through_rows || solution.gram.rows != p || solution.model.ridge > 0 ||
      solution.rank + solution.model.intercept >= solution.tally.rows) {
    return false;
  }
  for (Index t = 0; t < solution.targets(); ++t) {
    const double total = solution.by_target(Solution::kTotalSquare, t);
    double terms = total;
    for (Index j = 0; j < p; ++j) terms += square(solution.coef(j, t)) * solution.gram(j, j);
    const double uncentred = total + solution.weight * square(solution.scaling.centre[p + t]);
    const double allowed = of_rss * solution.by_target(Solution::kRss, t) + of_total * total +
                           square(kRoundoff) * uncentred;
    if (kExtendedNoise * terms > allowed) return true;
  }
  return false;
}

}  // namespace

bool rss_needs_rows(const Solution& solution) {
  return rss_error_exceeds(solution, kRssTolerance, 0);
}

bool rss_may_be_lost(const Solution& solution) {
  return rss_error_exceeds(solution, kLostRssShare, square(kExactFitResidual));
}

Moments residual_moments(const Table& table, const Solution& solution, Missing missing,
                         Workers& workers) {
  Solution exact = solution;
  exact.inverse_norm = std::numeric_limits<double>::infinity();  // Asks for double-double rows.
  const Matrix residuals(table.rows(), table.targets(), Digits::float64);
  predict(table, exact, Missing::drop, residuals, workers);
  Table of_residuals;
  of_residuals.add_matrix(Table::Role::target, residuals);
  of_residuals.add_columns(table, Table::Role::weight, table.columns(), table.weighted());
  return accumulate(of_residuals, of_residuals.all_rows(), {missing, Effort::extended}, workers);
}

Solution with_rss(Solution solution, const Moments& residuals) {
  solution.by_target = Matrix::copy_of(solution.by_target, Digits::extended);
  for (Index t = 0; t < solution.targets(); ++t) {
    const int change =
        2 * (residuals.scaling.exponent[t] - solution.scaling.exponent[solution.features() + t]) +
        residuals.scaling.weight_exponent - solution.scaling.weight_exponent;
    const double rss =
        solution.model.intercept ? residuals.centred_square(t) : residuals.uncentred_square(t);
    solution.by_target.set(Solution::kRss, t, extended(times_two_to(std::max(rss, 0.0), change)));
  }
  return solution;
}

}  // namespace fast_ols
