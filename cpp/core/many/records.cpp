#include "core/many/records.hpp"

#include "core/inference/basis.hpp"
#include "core/inference/predict.hpp"

namespace fast_ols {
namespace {

// (x - centre)·coef for one target, where the entries of x lie `step` apart.
double above_level(const double* record, const FitFields& fields, Index t, const double* x,
                   Index step) {
  const Index p = fields.size - fields.centre, k = fields.centre - fields.level;
  double sum = 0;
  for (Index j = 0; j < p; ++j) {
    sum += (x[j * step] - record[fields.centre + j]) * record[fields.coef + j * k + t];
  }
  return sum;
}

// The residual norms and the standard errors of a record that has its n_obs and rank.
void write_errors(double* record, const FitFields& fields, const PendingFit& pending,
                  const Solution& solution, Workers& workers) {
  const Index p = solution.features(), k = solution.targets();
  const std::vector<int>& exponent = solution.scaling.exponent;
  for (Index t = 0; t < k; ++t) {
    record[fields.residual_norm + t] =
        times_two_to(std::sqrt(solution.by_target(Solution::kRss, t) * pending.weight_scale),
                     exponent[p + t] + solution.scaling.weight_exponent / 2);
  }
  const double freedom = record[fields.n_obs] - record[fields.rank];
  if (freedom <= 0 || solution.model.ridge > 0) return;
  const Matrix root = Basis(solution, workers).parameters();
  for (Index j = 0; j <= p; ++j) {
    const bool determined = j ? solution.status[j - 1] == Status::determined
                              : solution.model.intercept && solution.intercept_determined;
    double variance = 0;
    for (Index c = 0; c < root.columns; ++c) variance += square(root(j, c));
    double* errors =
        record + (j ? fields.stderr_of_coef + (j - 1) * k : fields.stderr_of_intercept);
    for (Index t = 0; determined && t < k; ++t) {
      const double sigma = std::sqrt(solution.by_target(Solution::kRss, t) / freedom);
      errors[t] =
          times_two_to(sigma * std::sqrt(variance), exponent[p + t] - (j ? exponent[j - 1] : 0));
    }
  }
}

}  // namespace

void write_blank(const FitSet& fits, const PendingFit& pending, double n_obs) {
  const Index k = fits.table.targets();
  double* record = fits.record(pending.record);
  std::fill_n(record, fits.record_size(), kNan);
  record[fits.fields().n_obs] = n_obs;
  record[fits.fields().rank] = 0;
  fits.notice(n_obs >= fits.min_obs);
  if (pending.next >= 0) std::fill_n(fits.forecasts + pending.next * k, k, kNan);
}

void write_solution(const FitSet& fits, const PendingFit& pending, const Solution& solution,
                    Workers& workers) {
  const Scaling& scaling = solution.scaling;
  const double n_obs = fits.frequency
                           ? tidy_count(times_two_to(solution.weight, scaling.weight_exponent))
                           : static_cast<double>(pending.n_obs);
  if (n_obs < fits.least_obs()) return write_blank(fits, pending, n_obs);

  const Index p = solution.features(), k = solution.targets();
  const FitFields fields = fits.fields();
  std::vector<double> record(fields.size, kNan);
  record[fields.n_obs] = n_obs;
  record[fields.rank] = static_cast<double>(solution.rank + solution.model.intercept);
  record[fields.holds_constant] = solution.holds_constant;
  record[fields.condition] = solution.may_lose_digits()
                                 ? condition_number(solution, workers)
                                 : std::sqrt(std::max(1.0, solution.inverse_norm));
  fits.notice(record[fields.rank] < fits.parameters() ||
              record[fields.condition] > kWarnedCondition);
  if (record[fields.condition] > kHopelessCondition) {
    write_blank(fits, pending, n_obs);
    for (Index at : {fields.rank, fields.condition}) fits.record(pending.record)[at] = record[at];
    return;
  }
  for (Index j = 0; j < p; ++j) {
    record[fields.centre + j] = times_two_to(scaling.centre[j], scaling.exponent[j]);
  }
  for (Index t = 0; t < k; ++t) {
    const int exponent = scaling.exponent[p + t];
    const double rss = solution.by_target(Solution::kRss, t);
    const double total = solution.by_target(Solution::kTotalSquare, t);
    for (Index j = 0; j < p; ++j) record[fields.coef + j * k + t] = solution.slope(j, t);
    record[fields.intercept + t] = solution.intercept(t);
    record[fields.level + t] =
        times_two_to(scaling.centre[p + t] + solution.by_target(Solution::kLevel, t), exponent);
    record[fields.r2 + t] = total > 0 ? 1 - rss / total : kNan;
  }
  write_errors(record.data(), fields, pending, solution, workers);
  std::copy_n(record.data(), fits.record_size(), fits.record(pending.record));

  if (pending.next < 0) return;
  std::vector<double> x(p);
  fits.table.read({pending.next, 1}, 0, {x.data(), nullptr, 1, p, 1});
  for (Index t = 0; t < k; ++t) {
    fits.forecasts[pending.next * k + t] =
        record[fields.level + t] + above_level(record.data(), fields, t, x.data(), 1);
  }
}

void rewrite_errors(const FitSet& fits, const PendingFit& pending, const Solution& of_residuals,
                    Workers& workers) {
  double* record = fits.record(pending.record);
  if (std::isnan(record[fits.fields().residual_norm])) return;
  write_errors(record, fits.fields(), pending, of_residuals, workers);
}

void predict_each(const Table& table, const View& records, const std::int32_t* places,
                  Missing missing, const View& out, Workers& workers) {
  constexpr Index kTaskCells = 1 << 17;
  const Index p = table.features(), height = panel_rows_for(table.columns());
  const FitFields fields(p, out.columns);
  std::atomic<bool> all_finite = true;
  const Index step = round_up(count_steps(kTaskCells, p + out.columns), height);
  workers.for_ranges(table.rows(), step, [&](Index first, Index count) {
    const Matrix cells(height, table.columns(), Digits::float64);
    for (Index done = 0; done < count; done += height) {
      const Rows rows = Rows{first, count}.part(done, height);
      table.read(rows, 0, cells.row_range(0, rows.count));
      if (!is_finite(cells.row_range(0, rows.count))) all_finite = false;
      for (Index t = 0; t < out.columns; ++t) {
        for (Index i = 0; i < rows.count; ++i) {
          double& value = out(rows.begin + i, t) = kNan;
          if (places[rows.begin + i] < 0) continue;
          const double* record = records.column(places[rows.begin + i]);
          const double level = record[fields.level + t];
          const double rise = above_level(record, fields, t, &cells(i), cells.stride);
          value = table.targets() ? (cells(i, p + t) - level) - rise : level + rise;
        }
      }
    }
  });
  if (!all_finite) check_values(table, table.all_rows(), missing, workers);
}

}  // namespace fast_ols
