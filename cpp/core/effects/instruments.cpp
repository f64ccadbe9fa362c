#include "core/effects/instruments.hpp"

#include <numeric>

#include "core/effects/tolerances.hpp"
#include "core/fit/accumulate.hpp"
#include "core/solve/judge.hpp"

namespace fast_ols {
namespace {

std::vector<Index> places(std::initializer_list<Range> ranges) {
  std::vector<Index> result;
  for (const Range range : ranges) {
    for (Index j = 0; j < range.count; ++j) result.push_back(range.first + j);
  }
  return result;
}

Index rank_of(const Solution& solution, Range features) {
  const auto first = solution.status.begin() + features.first;
  return std::count_if(first, first + features.count, is_independent);
}

// Column c becomes the fitted values of target t, in a fit of the table's leading columns.
void set_to_fitted(const Mixing& mixing, Index c, const Solution& fit, Index t) {
  const Index p = fit.features();
  fill_zero(mixing.coef.column_range(c, 1));
  copy(mixing.coef.block(0, c, p, 1), fit.coef.column_range(t, 1));
  Extended base = extended(fit.scaling.centre[p + t]) + fit.by_target.get(Solution::kLevel, t);
  for (Index j = 0; j < p; ++j) {
    base = base + fit.coef.get(j, t) * exact_sum(mixing.scaling.centre[j], -fit.scaling.centre[j]);
  }
  mixing.base.set(0, c, base);
}

// Whether float64 moments may leave too much of their rounding in the coefficients or in rss.
bool is_delicate(const TwoStages& stages, const Moments& moments, Index exogenous) {
  const Solution &first = stages.first.solution, &second = stages.second.solution;
  const auto square_of = [&](Index j) {
    const Index origin = stages.second.columns.origin[j];
    return second.model.intercept ? moments.centred_square(origin)
                                  : moments.uncentred_square(origin);
  };
  double weakness = 1;
  for (Index j = exogenous; j < second.features(); ++j) {
    if (!is_independent(second.status[j])) return true;
    weakness = std::max(weakness, square_of(j) / second.gram(j, j));
  }
  const double growth =
      std::max(1.0, first.inverse_norm) * std::max(1.0, second.inverse_norm) * weakness;
  for (Index t = 0; t < second.targets(); ++t) {
    double terms = 0;
    for (Index j = 0; j < second.features(); ++j) terms += square(second.coef(j, t)) * square_of(j);
    if (kFloat64TwoStageGrowth * second.by_target(Solution::kRss, t) < terms) return true;
  }
  return !(growth <= kFloat64TwoStageGrowth);
}

}  // namespace

TwoStages::TwoStages(const Moments& moments, Index exogenous, Index instruments, const Model& model,
                     Precision precision, Workers& workers) {
  const Range x{0, exogenous}, z{exogenous, instruments}, y{moments.features, moments.targets};
  const Range e{exogenous + instruments, moments.features - exogenous - instruments};
  const Range added{exogenous, e.count};  // E or Ê among the regressors
  Model dropping = model;
  dropping.collinear = Collinear::drop;
  const auto regress = [&](const Mixing& columns, const Model& own) {
    Regression regression{solve(mixed(moments, columns), own, workers), columns};
    regression.solution.noise = noise_of(precision, moments.features);
    return regression;
  };

  first = regress({moments, places({x, z}), places({e})}, dropping);
  const Mixing regressors(moments, places({x, e}), places({y}));
  Mixing projected(moments, places({x, e}), places({y}));
  Mixing controlled(moments, places({x, e, e}), places({y}));
  projected.copies = exogenous;
  controlled.copies = exogenous + e.count;
  for (Index j = 0; j < e.count; ++j) {
    set_to_fitted(projected, exogenous + j, first.solution, j);
    controlled.add(controlled.copies + j, extended(-1), projected, exogenous + j);
  }
  control = regress(controlled, dropping);

  // Ê carries the rounding of E as well as that of the instruments.
  Moments second_moments = mixed(moments, projected);
  for (Index j = 0; j < e.count; ++j) {
    const double square = second_moments.uncentred_square(exogenous + j);
    const double tolerance =
        rank_tolerance(moments.stored_unit[e.first + j], moments.uncentred_square(e.first + j),
                       moments.centred_square(e.first + j));
    if (square > 0) second_moments.stored_unit[exogenous + j] += tolerance / std::sqrt(square);
  }
  Solution& solution = second.solution = solve(second_moments, model, workers);
  solution.noise = first.solution.noise;
  endogenous_rank = rank_of(control.solution, added);
  projected_rank = rank_of(solution, added);

  // The second stage's scores need u as its residuals, so its target becomes y - (E - Ê)·coef.
  const Mixing residuals(moments, places({x, z}), places({y}));
  for (Index t = 0; t < y.count; ++t) {
    const Index u = residuals.features + t;
    for (Index j = 0; j < regressors.features; ++j) {
      residuals.add(u, -solution.coef.get(j, t), regressors, j);
      if (j < exogenous) continue;
      projected.add(projected.features + t, -solution.coef.get(j, t), controlled, j + e.count);
    }
    // With an intercept, u has mean zero.
    if (!model.intercept) continue;
    residuals.base.set(
        0, u,
        -dot(transposed(moments.products.block(0, 1, 1, moments.columns())), 0, residuals.coef, u));
  }
  second.columns = projected;
  const Moments of_residuals = mixed(moments, residuals);
  validity = {solve(of_residuals, dropping, workers), residuals};
  validity.solution.noise = solution.noise;
  untouched = validity.solution;
  untouched.coef = Matrix::zeros(untouched.features(), y.count, Digits::extended);
  untouched.by_target = Matrix::copy_of(untouched.by_target, Digits::extended);
  for (Index t = 0; t < y.count; ++t) {
    const Index u = residuals.features + t;
    const Extended mean = of_residuals.mean(u);
    solution.by_target.set(Solution::kRss, t,
                           of_residuals.yy().get(0, t) + mean * mean * moments.weight());
    untouched.by_target.set(Solution::kLevel, t, extended(-untouched.scaling.centre[u]));
  }

  const bool delicate = is_delicate(*this, moments, exogenous);
  needs_extended = delicate && precision != Precision::extended;
  for (Regression* regression : {&first, &second, &control, &validity}) {
    if (delicate) regression->columns.digits = Digits::extended;
  }
}

}  // namespace fast_ols
