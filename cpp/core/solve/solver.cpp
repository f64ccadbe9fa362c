#include "core/solve/solver.hpp"

#include "core/solve/least_norm.hpp"

namespace fast_ols {
namespace {

bool is_plain(const Model& model) { return model.intercept && model.ridge == 0; }

Moments to_system(const Moments& moments, const Model& model) {
  // A ridge may dwarf a column by more than float64 can hold: such a column takes its scale.
  std::vector<int> exponent = moments.scaling.exponent;
  for (Index j = 0; j < moments.features; ++j) {
    if (moments.scaling.scaled_ridge(j, model.ridge) > kLargestSquare) {
      exponent[j] = (std::ilogb(model.ridge) - moments.scaling.weight_exponent) / 2;
    }
  }
  Moments system = rescaled(moments, exponent, moments.scaling.weight_exponent);
  if (!model.intercept) move_origin_to_zero(system);
  for (Index j = 0; j < system.features; ++j) {
    system.xx().set(j, j,
                    system.xx().get(j, j) + extended(system.scaling.scaled_ridge(j, model.ridge)));
  }
  return system;
}

std::vector<double> rank_tolerances(const Moments& system) {
  std::vector<double> tolerance(system.features);
  for (Index j = 0; j < system.features; ++j) {
    tolerance[j] =
        rank_tolerance(system.stored_unit[j], system.uncentred_square(j), system.centred_square(j));
  }
  return tolerance;
}

Index most_rank(const Moments& moments, const Model& model) {
  return model.ridge > 0 ? moments.features : moments.tally.rows - model.intercept;
}

}  // namespace

Solver::Solver(const Moments& moments, const Model& model, Workers& workers, Digits digits,
               FactorHints hints)
    : moments_(moments),
      transformed_(is_plain(model) ? Moments{} : to_system(moments, model)),
      system_(is_plain(model) ? moments : transformed_),
      tolerance_(rank_tolerances(system_)),
      factorisation_(system_.products.share(system_.xx()), tolerance_, most_rank(moments, model),
                     workers, std::move(hints)) {
  const Index p = system_.features, k = system_.targets;
  solution_.model = model;
  const Matrix results(p + Solution::kTargetRows, k, Digits::extended);
  solution_.coef = results.share(results.row_range(0, p));
  solution_.by_target = results.share(results.row_range(p, Solution::kTargetRows));
  if (std::ssize(factorisation_.undecided()) == p && p > 0) return;
  workers.for_ranges(
      k, std::clamp<Index>((1 << 22) / (1 + p * p), kStrip, kTargetsPerTask),
      [&](Index first, Index count) {
        const View rss = solution_.by_target.block(Solution::kRss, first, 1, count);
        copy(rss, system_.yy().column_range(first, count));
        factorisation_.solve(solution_.coef.column_range(first, count),
                             system_.xy().column_range(first, count), rss, digits, &workers);
        for (Index t = 0; t < count; ++t) {
          for (Index j = 0; model.ridge > 0 && j < p; ++j) {
            const Extended slope = solution_.coef.get(j, first + t);
            rss.set(0, t,
                    rss.get(0, t) -
                        extended(system_.scaling.scaled_ridge(j, model.ridge)) * slope * slope);
          }
          if (rss(0, t) < 0) rss.set(0, t, {});
        }
      });
}

Matrix Solver::about_mean() const {
  const Matrix result(2, system_.features, Digits::extended);
  for (Index j = 0; j < system_.features; ++j) {
    const int change = moments_.scaling.exponent[j] - system_.scaling.exponent[j];
    result.set(0, j, times_two_to(moments_.mean(j), change) * moments_.weight());
    result.set(1, j, times_two_to(moments_.xx().get(j, j), 2 * change));
  }
  return result;
}

// Regresses a column of ones on the features, and applies the rank rule to it.
bool Solver::spans_constant(double noise) const {
  const Index p = system_.features;
  const Matrix sums = transposed(solution_.about_mean.row_range(0, 1)), c(p, 1, Digits::extended);
  Extended residual = moments_.weight();
  factorisation_.solve(c, sums, view_of(residual));
  double tolerance = 0;
  for (Index j = 0; j < p; ++j) {
    const double summing = std::sqrt(noise * std::max(0.0, moments_.centred_square(j)));
    tolerance += std::abs(c(j)) * (tolerance_[j] + summing);
    // A ridge keeps the regression from reaching the constant.
    if (is_void(moments_.centred_square(j), tolerance_[j]) && moments_.scaling.centre[j] != 0)
      return true;
  }
  return residual.hi <= square(tolerance);
}

Solution Solver::finish(double noise, Workers& workers) && {
  Solution& solution = solution_;
  const Index p = system_.features;
  solution.noise = noise;
  solution.tally = system_.tally;
  solution.scaling = system_.scaling;
  solution.weight = system_.weight().hi;
  solution.inverse_norm = factorisation_.inverse_norm();
  solution.gram = factorisation_.gram();
  // A factor of other sums, or with gaps, would not give the bits that a saved fit's does.
  const Float64Factor& factor = factorisation_.float64_factor();
  if (!factor.of_other_sums && solution.inverse_norm <= kFloat64InverseNorm)
    solution.cholesky = factor.cholesky;
  solution.mean_remainders = system_.products.share(system_.products.block(0, 1, 1, p));
  if (!solution.model.intercept) solution.about_mean = about_mean();
  solution.holds_constant = solution.model.intercept || spans_constant(noise);
  solution.status.resize(p);
  for (Index j = 0; j < p; ++j) {
    solution.status[j] = !factorisation_.is_dependent(j)                     ? Status::determined
                         : is_void(system_.centred_square(j), tolerance_[j]) ? Status::vacant
                                                                             : Status::dependent;
    solution.rank += solution.status[j] == Status::determined;
  }
  if (solution.rank < p) solution.cholesky = nullptr;
  if (solution.model.collinear == Collinear::min_norm) {
    take_least_norm(solution, system_, factorisation_, tolerance_, workers);
  }

  const bool interpolates =
      solution.model.ridge == 0 && solution.rank >= most_rank(system_, solution.model);
  workers.for_ranges(system_.targets, kTargetsPerTask, [&](Index first, Index count) {
    const View out = solution.by_target.column_range(first, count);
    const View level = out.row_range(Solution::kLevel, 1);
    copy(level, system_.products.block(0, 1 + p + first, 1, count));
    multiply(level, Update::subtract, solution.mean_remainders,
             solution.coef.column_range(first, count));
    const Moments& reference = solution.holds_constant ? moments_ : system_;
    copy(out.row_range(Solution::kTotalSquare, 1), reference.yy().column_range(first, count));
    if (interpolates) fill_zero(out.row_range(Solution::kRss, 1));
  });
  return std::move(solution);
}

}  // namespace fast_ols
