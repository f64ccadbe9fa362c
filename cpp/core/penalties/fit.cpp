#include "core/penalties/fit.hpp"

#include "core/fit/fit.hpp"
#include "core/penalties/wide_columns.hpp"

namespace fast_ols {
namespace {

// The plain fit of the used features, which knows their rank, condition and scaling.
Solution fit_used(const Sample& sample, const std::vector<Index>& used, const Model& model,
                  Workers& workers) {
  const Model plain{model.intercept, model.ridge, Collinear::drop};
  if (!sample.table) return solve(select_features(sample.moments, used), plain, workers);
  return fit(narrowed(*sample.table, used), sample.rows(), {}, plain, workers);
}

// Gives that fit all the features, and the penalised slopes.
Solution with_slopes(Solution solution, const std::vector<Index>& used, const Coefficients& fits) {
  const Index p = fits.rows - 1, k = fits.columns, count = std::ssize(used);
  const Scaling narrow = solution.scaling;
  solution.scaling.centre.assign(p + k, 0);
  solution.scaling.exponent.assign(p + k, 0);
  for (Index i = 0; i < count + k; ++i) {
    const Index j = i < count ? used[i] : p + i - count;
    solution.scaling.centre[j] = narrow.centre[i];
    solution.scaling.exponent[j] = narrow.exponent[i];
  }
  const Scaling& scaling = solution.scaling;
  solution.coef = Matrix::zeros(p, k, Digits::extended);
  for (Index t = 0; t < k; ++t) {
    const int exponent = scaling.exponent[p + t];
    Extended level = times_two_to(fits.get(p, t), -exponent) - extended(scaling.centre[p + t]);
    for (Index j = 0; j < p; ++j) {
      solution.coef.set(j, t, times_two_to(fits.get(j, t), scaling.exponent[j] - exponent));
      level = level + extended(scaling.centre[j]) * solution.coef.get(j, t);
    }
    solution.by_target.set(Solution::kLevel, t, level);
  }
  solution.rank = count;
  solution.status.assign(p, Status::unused);
  for (const Index j : used) solution.status[j] = Status::determined;
  return solution;
}

Solution select(const Sample& sample, const Model& model, Workers& workers) {
  if (sample.moments.tally.rows == 0) return solve(sample.moments, model, workers);
  const Penalty penalty{model.ridge, model.lasso};
  const Coefficients fits = solve_path(sample, model, {&penalty, 1}, workers);
  std::vector<Index> used = used_features(fits);
  Solution plain = fit_used(sample, used, model, workers);
  if (plain.rank < std::ssize(used) && !plain.through_rows) {
    // Different targets may use columns that depend on each other.
    std::vector<Index> independent;
    for (Index i = 0; i < std::ssize(used); ++i) {
      if (is_independent(plain.status[i])) independent.push_back(used[i]);
    }
    used = independent;
    plain = fit_used(sample, used, model, workers);
  }
  Solution solution = with_slopes(std::move(plain), used, fits);
  solution.model = model;
  solution.tally = sample.moments.tally;
  if (used.empty()) return solution;
  const std::vector<double> roots = root_mean_squares(sample, fits, workers);
  for (Index t = 0; t < fits.columns; ++t) {
    const double root = times_two_to(roots[t], -solution.scaling.exponent[fits.rows - 1 + t]);
    solution.by_target.set(Solution::kRss, t, extended(square(root) * solution.weight));
  }
  return solution;
}

}  // namespace

Solution fit_any(const Table& table, Rows rows, const Reading& reading, const Model& model,
                 Workers& workers) {
  if (!model.selects()) return fit(table, rows, reading, model, workers);
  const bool keep_rows = is_wide(table, rows, model.lasso > 0);
  return select(sample_of(table, rows, reading, keep_rows, workers), model, workers);
}

Solution solve_any(const Moments& moments, const Model& model, Workers& workers) {
  return model.selects() ? select({moments}, model, workers) : solve(moments, model, workers);
}

Solution solve_sample(const Sample& sample, const Model& model, Workers& workers) {
  if (model.selects()) return select(sample, model, workers);
  if (!sample.table) return solve(sample.moments, model, workers);
  Solution solution = fit(*sample.table, sample.rows(), {}, model, workers);
  solution.tally = sample.moments.tally;
  return solution;
}

}  // namespace fast_ols
