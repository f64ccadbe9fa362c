#include "core/effects/absorption.hpp"

#include <stdexcept>

#include "core/effects/tolerances.hpp"
#include "core/fit/accumulate.hpp"

namespace fast_ols {

Absorption::Absorption(const LevelGraph& graph, std::vector<double> centre,
                       std::vector<double> stored_unit, Workers& workers)
    : graph_(graph),
      solver_(graph, workers),
      effects_{{}, centre, centre, stored_unit},
      all_digits_(graph.rows() * std::ssize(centre) <= kAlwaysExtendedCells) {
  for (double unit : stored_unit) columns_.push_back({unit});
}

// Returns false if the sums have to be taken again, about the means.
bool Absorption::find_means(const LevelSums& sums) {
  const std::vector<Index>& sizes = sums.sums.sizes();
  const Index fewest = std::min_element(sizes.begin(), sizes.end()) - sizes.begin();
  const double weight = graph_.total_weight();
  const Index width = sums.sums.width();
  std::vector<double> totals(sums.sums.blocks() * width);
  for (Index block = 0; block < sums.sums.blocks(); ++block) {
    with_lanes(width, [&]<class L>(L total) {
      const L* levels = sums.sums.lanes<L>(block, fewest);
      for (Index level = 0; level < sizes[fewest]; ++level) total += levels[level];
      for (int j = 0; j < width; ++j) totals[block * width + j] = total[j];
    });
  }
  bool is_near = true;
  for (Index j = 0; j < effects_.columns(); ++j) {
    const double norm = sums.norms[j], size = norm / std::sqrt(weight), offset = totals[j] / weight;
    if (norm != 0 && !(norm >= kSmallestAbsorbedNorm && norm <= kLargestAbsorbedNorm)) {
      throw std::range_error(
          "absorb needs columns whose values vary by between 1e-250 and 1e270. Rescale them.");
    }
    Column& column = columns_[j];
    effects_.mean[j] = effects_.centre[j] + offset;
    column.deviation = size > 0 ? size * std::sqrt(std::max(0.0, 1 - square(offset / size))) : 0;
    column.stored = std::hypot(column.deviation, effects_.mean[j]);
    is_near &= std::abs(offset) <= kFarthestCentre * column.deviation;
  }
  if (is_near || std::exchange(recentred_, true)) return true;
  effects_.centre = effects_.mean;
  return false;
}

// What the effects leave is summed exactly, so those sums are rounded only at their own size.
std::vector<double> Absorption::sizes_of_corrections(const LevelTable& sums) const {
  std::vector<double> sizes;
  for (Index j = 0; j < sums.columns(); ++j) {
    const double least = kRoundoff * columns_[j].deviation * std::sqrt(graph_.total_weight());
    double squares = 1;
    for (Index f = 0; least > 0 && f < graph_.factors().count(); ++f) {
      const View levels = sums.of_column(j, f);
      const std::vector<double>& weights = graph_.level_weights(f);
      for (Index level = 0; level < levels.columns; ++level) {
        if (weights[level] > 0) squares += square(levels(0, level) / least) / weights[level];
      }
    }
    sizes.push_back(least * std::sqrt(squares));
  }
  return sizes;
}

void Absorption::add(const LevelSums& sums, Workers& workers) {
  if (refinements() >= kMostLevelRefinements) {
    throw std::runtime_error(
        "The solve for the absorbed effects has not converged. That can happen when the weights "
        "span many orders of magnitude, or when several factors are nearly the same.");
  }
  if (solves_ == 0 && !find_means(sums)) return;
  const std::vector<double> sizes = solves_ ? sizes_of_corrections(sums.sums) : sums.norms;
  const std::vector<LevelSolver::Outcome> outcomes = solver_.solve(sums.sums, sizes, workers);
  if (solves_++ == 0) {
    effects_.values = sums.sums;
  } else {
    fill_zero(sums.sums.entries().remainders());
    sums.sums.add(effects_.values, {});
    effects_.values = sums.sums;
  }

  ready_ = true;
  const double root_weight = std::sqrt(graph_.total_weight());
  for (Index j = 0; j < effects_.columns(); ++j) {
    Column& column = columns_[j];
    column.error = outcomes[j].error * sizes[j] / root_weight;
    const double norm = sums.norms[j];
    const double explained = norm > 0 ? outcomes[j].explained * (sizes[j] / norm) : 0;
    const double share_left = std::sqrt(std::max(0.0, 1 - square(explained)));
    const double left = std::max(share_left, kVisibleRemainder) * norm / root_weight;
    const double norm_left = std::hypot(left, effects_.mean[j]);
    effects_.stored_unit[j] =
        column.stored_unit * (norm_left > 0 ? std::max(1.0, column.stored / norm_left) : 1);
    const double negligible = kShareOfRounding * column.stored_unit * column.stored;
    const bool is_seen = share_left > kVisibleRemainder && column.error <= kVisibleRemainder * left;
    ready_ &= is_seen || (left <= negligible && column.error <= negligible);
  }
  ready_ |= is_settled();
}

bool Absorption::is_settled() const {
  return refinements() >= kAmpleLevelRefinements &&
         std::all_of(columns_.begin(), columns_.end(), [](const Column& column) {
           return column.error <= kSettledError * column.deviation;
         });
}

bool Absorption::suits(const Solution& solution, const std::vector<Index>& columns) const {
  if (is_settled()) return true;
  const Index p = solution.features();
  // In the solution's units.
  const auto norm = [&](Index j, double root_mean_square) {
    return times_two_to(root_mean_square, -solution.scaling.exponent[j]) *
           std::sqrt(solution.weight);
  };
  const auto error = [&](Index j) { return norm(j, columns_[columns[j]].error); };
  if (solution.through_rows) return false;

  double squares = 0;
  for (Index j = 0, kept = 0; j < p; ++j) {
    if (solution.status[j] == Status::vacant) continue;
    if (solution.status[j] == Status::dependent) {
      // The least norm follows the dependence, and must not take these errors for part of it.
      const Column& column = columns_[columns[j]];
      if (column.error > kShareOfRounding * kStoredDoubleUnit * column.stored) return false;
      continue;
    }
    const Index place = solution.gram.rows == p ? j : kept++;
    squares += square(error(j)) / solution.gram(place, place);
  }
  if (!(squares * std::max(1.0, solution.inverse_norm) <= square(kAbsorptionTolerance)))
    return false;

  for (Index t = 0; t < solution.targets(); ++t) {
    double in_residuals = error(p + t);
    for (Index j = 0; j < p; ++j) {
      if (solution.coef(j, t) != 0) in_residuals += std::abs(solution.coef(j, t)) * error(j);
    }
    const double rounding_of_y = kRoundoff * norm(p + t, columns_[columns[p + t]].stored);
    const double allowed = kAbsorptionTolerance * std::sqrt(solution.by_target(Solution::kRss, t)) +
                           kShareOfRounding * rounding_of_y;
    if (!(in_residuals <= allowed)) return false;
  }
  return true;
}

std::vector<Matrix> Absorption::effects_of(const Solution& solution,
                                           const std::vector<Index>& columns) const {
  const LevelTable& values = effects_.values;
  const Index p = solution.features(), width = values.width();
  const std::vector<int>& exponent = solution.scaling.exponent;
  std::vector<Matrix> effects;
  for (Index size : values.sizes())
    effects.push_back(Matrix::zeros(size, solution.targets(), values.digits()));
  for (Index t = 0; t < solution.targets(); ++t) {
    const Matrix coef = Matrix::zeros(width, values.blocks(), Digits::extended);
    const auto set = [&](Index column, Extended value) {
      coef.set(column % width, column / width, value);
    };
    for (Index j = 0; j < p; ++j) {
      set(columns[j], -times_two_to(solution.coef.get(j, t), exponent[p + t] - exponent[j]));
    }
    set(columns[p + t], extended(1));
    for (Index block = 0; block < values.blocks(); ++block) {
      const double* slopes = coef.column(block);
      if (std::all_of(slopes, slopes + width, std::logical_not{})) continue;
      for (Index f = 0; f < std::ssize(effects); ++f) {
        const View levels = values.levels(block, f), out = effects[f].column_range(t, 1);
        for (Index level = 0; level < out.rows; ++level) {
          if (out.lo) {
            out.set(level, 0, out.get(level) + dot(levels, level, coef, block));
            continue;
          }
          double sum = 0;
          for (Index j = 0; j < width; ++j) sum += levels(j, level) * slopes[j];
          out(level) += sum;
        }
      }
    }
  }
  return effects;
}

Absorption::WholeFit Absorption::with_effects(Solution solution, const std::vector<Index>& columns,
                                              Index parameters) const {
  solution.absorbed = parameters - 1;
  solution.by_target = Matrix::copy_of(solution.by_target, Digits::extended);
  // As many rows as parameters are fitted exactly. More factors' parameters may be overcounted.
  if (solution.model.ridge == 0 && solution.tally.rows <= solution.rank + parameters &&
      graph_.factors().count() <= 2) {
    fill_zero(solution.by_target.row_range(Solution::kRss, 1));
  }
  for (Index t = 0, j = solution.features(); t < solution.targets(); ++t, ++j) {
    const double deviation =
        times_two_to(columns_[columns[j]].deviation, -solution.scaling.exponent[j]);
    solution.by_target.set(Solution::kTotalSquare, t,
                           extended(square(deviation) * solution.weight));
  }
  std::vector<Matrix> effects = effects_of(solution, columns);
  const Index p = solution.features();
  // The means were rounded, and large slopes would show that in every residual.
  const auto offset = [&](Index j) {
    const Extended own = exact_sum(effects_.mean[columns[j]], -effects_.centre[columns[j]]);
    return times_two_to(own, -solution.scaling.exponent[j]);
  };
  for (Index t = 0; t < solution.targets(); ++t) {
    Extended level =
        solution.by_target.get(Solution::kLevel, t) - offset(p + t) +
        extended(times_two_to(normalise(effects, t), -solution.scaling.exponent[p + t]));
    for (Index j = 0; j < p; ++j) level = level + solution.coef.get(j, t) * offset(j);
    solution.by_target.set(Solution::kLevel, t, level);
  }
  return {std::move(solution), std::move(effects)};
}

double Absorption::normalise(const std::vector<Matrix>& effects, Index target) const {
  const auto component = [](const std::vector<std::int32_t>& of_level, Index level) {
    return of_level.empty() ? 0 : of_level[level];
  };
  const auto add = [&](Index f, const std::vector<std::int32_t>& of_level,
                       const std::vector<double>& means, double sign) {
    const View out = effects[f].column_range(target, 1);
    for (Index level = 0; level < out.rows; ++level) {
      if (graph_.level_weights(f)[level] == 0) continue;
      out.set(level, 0, out.get(level) + extended(sign * means[component(of_level, level)]));
    }
  };
  const auto take_means = [&](Index f, const std::vector<std::int32_t>& of_level, Index count) {
    std::vector<double> means(count), totals(count);
    for (Index level = 0; level < effects[f].rows; ++level) {
      const double weight = graph_.level_weights(f)[level];
      if (weight == 0) continue;
      means[component(of_level, level)] += weight * effects[f](level, target);
      totals[component(of_level, level)] += weight;
    }
    for (Index c = 0; c < count; ++c) means[c] /= totals[c];
    add(f, of_level, means, -1);
    return means;
  };
  for (Index f = 1; f < std::ssize(effects); ++f) {
    const Components& pair = graph_.components(0, f);
    add(0, pair.of_first, take_means(f, pair.of_second, pair.count), 1);
  }
  return take_means(0, {}, 1)[0];
}

}  // namespace fast_ols
