#include "core/inference/predict.hpp"

#include <bit>

#include "core/inference/model_rows.hpp"

namespace fast_ols {

namespace {

// Predictions or residuals of one target in float64. Returns whether they are all finite.
bool combine(const Table& table, const Solution& solution, const View& out, Workers& workers) {
  // Columns are read in runs long enough for the hardware to fetch ahead, and the sums stay in
  // cache.
  constexpr Index kRows = 2048, kTaskCells = 1 << 16;
  const Index p = solution.features();
  const bool residuals = table.targets() > 0;
  std::vector<double> coef(p + 1, 1.0);
  for (Index j = 0; j < p; ++j) coef[j] = residuals ? -solution.coef(j) : solution.coef(j);
  const double level = solution.by_target(Solution::kLevel);
  const double base = residuals ? 0 : solution.scaling.centre[p];
  const Index step =
      round_up(std::max<Index>(kTaskCells / (p + 1), std::min(kRows, table.rows() / 4)) + 1, 64);
  std::atomic<bool> all_finite = true;
  workers.for_ranges(table.rows(), step, [&](Index first, Index count) {
    for (Index row = first; row < first + count; row += kRows) {
      const View part = out.row_range(row, std::min(kRows, first + count - row));
      std::fill_n(part.hi, part.rows, residuals ? -level : level);
      table.combine(
          row, 0,
          {part.hi, part.rows, table.columns(), solution.scaling.centre.data(), coef.data()});
      if (!is_finite(part)) all_finite = false;
      for (Index i = 0; base != 0 && i < part.rows; ++i) part(i) += base;
    }
  });
  return all_finite;
}

// The same for any targets, scale and digits.
bool evaluate_panels(const Table& table, const Solution& solution, const View& out,
                     Workers& workers) {
  constexpr Index kTargets = 120, kTaskCells = 1 << 16;
  const Index p = solution.features(), k = solution.targets(), n = table.rows();
  const bool residuals = table.targets() > 0;
  const Split split = split_for(table, solution);
  const Matrix coefficients = split_coefficients(split, solution);
  const Index width = split.leading() + std::min(k, kTargets), height = panel_rows_for(width);
  const Index step = round_up(kTaskCells / width + 1, height);
  const Index row_tasks = count_steps(n, step), tasks = row_tasks * count_steps(k, kTargets);
  std::atomic<bool> all_finite = true;

  workers.for_each(tasks, [&](Index task, int) {
    const Index first = task / row_tasks * kTargets;
    const Range targets{first, std::min(kTargets, k - first)};
    const Rows own = table.all_rows().part(task % row_tasks * step, step);
    const Index capacity = round_up(std::min(height, own.count), kRowMultiple);
    ModelRows reader(table, split, solution, residuals ? targets : Range{0, 0}, capacity,
                     solution.row_digits(), Missing::raise);
    const Matrix values(capacity, targets.count, solution.row_digits());
    std::uint64_t not_finite = 0;  // as in `is_finite`
    for (Index i = 0; i < own.count; i += height) {
      const Rows rows = own.part(i, height);
      reader.read(rows);
      reader.misfit(coefficients.column_range(first, targets.count),
                    values.row_range(0, reader.leading().rows));
      for (Index t = 0; t < targets.count; ++t) {
        const PowerOfTwo scale(solution.scaling.exponent[p + first + t]);
        const double base = residuals ? 0 : solution.scaling.centre[p + first + t],
                     sign = residuals ? -1 : 1;
        double* to = &out(rows.begin, first + t);
        const double* from = values.column(t);
        for (Index r = 0; r < rows.count; ++r) {
          to[r] = scale(base + sign * from[r]);
          not_finite |= std::bit_cast<std::uint64_t>(from[r] - from[r]);
        }
      }
    }
    if (not_finite) all_finite = false;
  });
  return all_finite;
}

}  // namespace

void evaluate(const Panel& panel, const Solution& solution, Range targets, const View& out) {
  multiply(out, Update::assign, panel.features(),
           solution.coef.column_range(targets.first, targets.count));
  multiply(out, Update::add, panel.values().column_range(0, 1),
           solution.by_target.block(Solution::kLevel, targets.first, 1, targets.count));
  Extended one = extended(1);
  for (Index t = 0; t < panel.targets().columns; ++t) {
    multiply(out.column_range(t, 1), Update::subtract, panel.targets().column_range(t, 1),
             view_of(one));
  }
}

void predict(const Table& table, const Solution& solution, Missing missing, const View& out,
             Workers& workers) {
  const bool plain = solution.targets() == 1 && solution.row_digits() == Digits::float64 &&
                     !solution.scaling.is_scaled() && table.sparse_features().empty();
  const bool all_finite = (plain ? combine : evaluate_panels)(table, solution, out, workers);
  if (!all_finite) check_values(table, table.all_rows(), missing, workers);
}

}  // namespace fast_ols
