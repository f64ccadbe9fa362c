#include "core/penalties/fit.hpp"

#include "core/fit/fit.hpp"

namespace fast_ols {
namespace {

std::vector<Index> used_features(const Coefficients& coefficients) {
  std::vector<Index> used;
  for (Index j = 0; j + 1 < coefficients.rows; ++j) {
    bool is_used = false;
    for (Index t = 0; t < coefficients.columns; ++t) is_used |= coefficients(j, t) != 0;
    if (is_used) used.push_back(j);
  }
  return used;
}

// The plain fit of the used features knows their rank and condition. This gives it other slopes.
Solution with_slopes(const Moments& moments, const std::vector<Index>& used,
                     const Coefficients& coefficients, const Model& model, Workers& workers) {
  const Index p = coefficients.rows - 1, k = moments.targets, count = moments.features;
  const Model plain{model.intercept, model.ridge, Collinear::drop};
  Solution solution = solve(moments, plain, workers);
  // Different targets may use columns that depend on each other.
  std::vector<Index> independent;
  for (Index i = 0; i < count; ++i) {
    if (is_independent(solution.status[i])) independent.push_back(i);
  }
  if (std::ssize(independent) < count) {
    solution = solve(select_features(moments, independent), plain, workers);
  }

  const Penalty penalty{model.ridge, model.lasso};
  const Moments system = penalised_system(moments, model.intercept, {&penalty, 1});
  const Matrix slopes(count, k, Digits::extended);
  for (Index t = 0; t < k; ++t) {
    for (Index i = 0; i < count; ++i) slopes.set(i, t, coefficients.get(used[i], t));
    load_slopes(system, t, slopes.column_range(t, 1), slopes.column_range(t, 1));
  }
  const std::vector<double> rss = centred_rss(system, slopes);
  for (Index t = 0; t < k; ++t) {
    Extended level = system.mean_remainder(count + t);
    for (Index i = 0; i < count; ++i) level = level - system.mean_remainder(i) * slopes.get(i, t);
    solution.by_target.set(Solution::kLevel, t, level);
    solution.by_target.set(Solution::kRss, t, extended(rss[t]));
  }

  solution.model = model;
  solution.coef = Matrix::zeros(p, k, Digits::extended);
  solution.status.assign(p, Status::unused);
  for (const Index i : independent) solution.status[used[i]] = Status::determined;
  solution.scaling.centre.assign(p + k, 0);
  solution.scaling.exponent.assign(p + k, 0);
  for (Index i = 0; i < count + k; ++i) {
    const Index j = i < count ? used[i] : p + i - count;
    solution.scaling.centre[j] = system.scaling.centre[i];
    solution.scaling.exponent[j] = system.scaling.exponent[i];
    if (i < count) copy(solution.coef.row_range(j, 1), slopes.row_range(i, 1));
  }
  return solution;
}

Solution select(const Sample& sample, const Model& model, Workers& workers) {
  if (sample.moments.tally.rows == 0) return solve(sample.moments, model, workers);
  const Penalty penalty{model.ridge, model.lasso};
  const Coefficients coefficients = solve_path(sample, model, {&penalty, 1}, workers);
  const std::vector<Index> used = used_features(coefficients);
  Moments moments = sample.table
                        ? accumulate(sample.table->with_features(used), sample.rows(), {}, workers)
                        : select_features(sample.moments, used);
  moments.tally = sample.moments.tally;
  return with_slopes(moments, used, coefficients, model, workers);
}

}  // namespace

Solution fit_any(const Table& table, Rows rows, const Reading& reading, const Model& model,
                 Workers& workers) {
  if (!model.selects()) return fit(table, rows, reading, model, workers);
  return select(sample_of(table, rows, reading, is_wide(rows.count, table.features()), workers),
                model, workers);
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
