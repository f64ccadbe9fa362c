#include "core/records.hpp"

#include "core/basis.hpp"
#include "core/predict.hpp"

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
void write_errors(double* record, const FitFields& fields, const Ticket& ticket,
                  const Solution& solution, Workers& workers) {
  const Index p = solution.features(), k = solution.targets();
  const std::vector<int>& exponent = solution.frame.exponent;
  for (Index t = 0; t < k; ++t) {
    record[fields.residual_norm + t] =
        times_two_to(std::sqrt(solution.by_target(Solution::kRss, t) * ticket.weight_scale),
                     exponent[p + t] + solution.frame.weight_exponent / 2);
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

void write_blank(const Family& family, const Ticket& ticket, double n_obs) {
  const Index k = family.table.targets();
  double* record = family.record(ticket.record);
  std::fill_n(record, family.record_size(), kNan);
  record[family.fields().n_obs] = n_obs;
  record[family.fields().rank] = 0;
  family.notice(n_obs >= family.min_obs);
  if (ticket.next >= 0) std::fill_n(family.forecasts + ticket.next * k, k, kNan);
}

void write_solution(const Family& family, const Ticket& ticket, const Solution& solution,
                    Workers& workers) {
  const Frame& frame = solution.frame;
  const double n_obs = family.frequency
                           ? tidy_count(times_two_to(solution.weight, frame.weight_exponent))
                           : static_cast<double>(ticket.n_obs);
  if (n_obs < family.least_obs()) return write_blank(family, ticket, n_obs);

  const Index p = solution.features(), k = solution.targets();
  const FitFields fields = family.fields();
  std::vector<double> record(fields.size, kNan);
  record[fields.n_obs] = n_obs;
  record[fields.rank] = static_cast<double>(solution.rank + solution.model.intercept);
  record[fields.holds_constant] = solution.holds_constant;
  record[fields.condition] = solution.may_lose_digits()
                                 ? condition_number(solution, workers)
                                 : std::sqrt(std::max(1.0, solution.inverse_norm));
  family.notice(record[fields.rank] < family.parameters() ||
                record[fields.condition] > kWarnedCondition);
  if (record[fields.condition] > kHopelessCondition) {
    write_blank(family, ticket, n_obs);
    for (Index at : {fields.rank, fields.condition}) family.record(ticket.record)[at] = record[at];
    return;
  }
  for (Index j = 0; j < p; ++j) {
    record[fields.centre + j] = times_two_to(frame.centre[j], frame.exponent[j]);
  }
  for (Index t = 0; t < k; ++t) {
    const int exponent = frame.exponent[p + t];
    const double rss = solution.by_target(Solution::kRss, t);
    const double total = solution.by_target(Solution::kTotalSquare, t);
    for (Index j = 0; j < p; ++j) record[fields.coef + j * k + t] = solution.slope(j, t);
    record[fields.intercept + t] = solution.intercept(t);
    record[fields.level + t] =
        times_two_to(frame.centre[p + t] + solution.by_target(Solution::kLevel, t), exponent);
    record[fields.r2 + t] = total > 0 ? 1 - rss / total : kNan;
  }
  write_errors(record.data(), fields, ticket, solution, workers);
  std::copy_n(record.data(), family.record_size(), family.record(ticket.record));

  if (ticket.next < 0) return;
  std::vector<double> x(p);
  family.table.read({ticket.next, 1}, 0, {x.data(), nullptr, 1, p, 1});
  for (Index t = 0; t < k; ++t) {
    family.forecasts[ticket.next * k + t] =
        record[fields.level + t] + above_level(record.data(), fields, t, x.data(), 1);
  }
}

void rewrite_errors(const Family& family, const Ticket& ticket, const Solution& of_residuals,
                    Workers& workers) {
  double* record = family.record(ticket.record);
  if (std::isnan(record[family.fields().residual_norm])) return;
  write_errors(record, family.fields(), ticket, of_residuals, workers);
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
