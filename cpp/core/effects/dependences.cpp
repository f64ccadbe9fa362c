// The dependences that involve absorbed effects.
#include <numeric>

#include "core/effects/absorption.hpp"
#include "core/effects/tolerances.hpp"
#include "core/inference/estimable.hpp"

namespace fast_ols {
namespace {

std::vector<Matrix> zero_effects(const Factors& factors) {
  std::vector<Matrix> effects;
  for (Index size : factors.sizes()) effects.push_back(Matrix::zeros(size, 1, Digits::float64));
  return effects;
}

void add_column(const std::vector<Matrix>& effects, double factor, const LevelTable& table,
                Index column) {
  for (Index f = 0; f < std::ssize(effects); ++f) {
    const View levels = table.of_column(column, f);
    for (Index level = 0; level < levels.columns; ++level)
      effects[f](level) += factor * levels(0, level);
  }
}

// The norm of what the effects add up to in the rows that stay.
double norm_in_rows(const std::vector<Matrix>& effects, const LevelGraph& graph, Workers& workers) {
  constexpr Index kRows = 1 << 15;
  const Factors& factors = graph.factors();
  std::vector<double> squares(count_steps(factors.rows, kRows));
  workers.for_each(std::ssize(squares), [&](Index part, int) {
    double sum = 0;
    for (Index i = part * kRows; i < std::min(factors.rows, (part + 1) * kRows); ++i) {
      if (graph.weight(i) == 0) continue;
      double gap = 0;
      for (Index f = 0; f < factors.count(); ++f) gap += effects[f](factors[f].codes[i]);
      sum += square(gap);
    }
    squares[part] = sum;
  });
  return std::sqrt(std::accumulate(squares.begin(), squares.end(), 0.0));
}

}  // namespace

Absorption::Dependence Absorption::dependence(const Solution& solution,
                                              const std::vector<Index>& columns,
                                              Workers& workers) const {
  const std::vector<int>& exponent = solution.scaling.exponent;
  // Of a column that the effects explain, the solution has seen only the rounding.
  std::vector<double> sizes(solution.features());
  for (Index j = 0; j < solution.features(); ++j)
    sizes[j] = times_two_to(columns_[columns[j]].deviation, -exponent[j]);
  const Matrix combination = find_dependence(solution, workers, sizes);
  if (combination.empty()) return {};
  const std::vector<Matrix> effects = zero_effects(graph_.factors());
  for (Index j = 0; j < solution.features(); ++j) {
    const Index own = columns[j];
    if (combination(1 + j, 0) == 0 || columns_[own].deviation == 0) continue;
    const double slope = times_two_to(combination(1 + j, 0), -exponent[j]);
    add_column(effects, -slope, effects_.values, own);
    const double offset = slope * (effects_.mean[own] - effects_.centre[own]);
    combination.set(0, 0, combination.get(0, 0) + extended(offset));
  }
  return {combination, effects};
}

std::vector<Matrix> Absorption::null_effects(Workers& workers) {
  if (graph_.factors().count() <= 2) return {};
  std::vector<Matrix> effects = zero_effects(graph_.factors());
  add_column(effects, 1, solver_.null_effects(workers), 0);
  // A determined row is a sum of fitted ones, as along a path that may visit every level.
  double levels = 0;
  for (const Matrix& own : effects) levels += static_cast<double>(own.rows);
  const double allowed = std::sqrt(levels) * norm_in_rows(effects, graph_, workers) +
                         kNullEffectsTolerance / std::sqrt(graph_.total_weight());
  for (const Matrix& own : effects) {
    for (Index level = 0; level < own.rows; ++level) own(level) /= kNullEffectsMargin * allowed;
  }
  return effects;
}

}  // namespace fast_ols
