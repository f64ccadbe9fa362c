#include "core/many/records.hpp"

#include "core/inference/basis.hpp"
#include "core/many/decay.hpp"
#include "core/many/probe.hpp"
#include "core/many/relations.hpp"
#include "core/penalties/fit.hpp"

namespace fast_ols {
namespace {

// `record` is whole, and `probe` may be empty.
void write_forecast(const FitSet& fits, Index row, const double* record,
                    const std::vector<double>& probe) {
  const FitFields fields = fits.fields();
  const Index p = fits.table.features(), k = fits.table.targets();
  std::vector<double> x(p);
  fits.table.read({row, 1}, 0, {x.data(), nullptr, 1, p, 1});
  const double* centre = record + fields.centre;
  ProbeReading reading(probe.empty() ? 0 : probe[0]);
  for (Index j = 0; j + 1 < std::ssize(probe); ++j) {
    reading.add(probe[1 + j], x[j], centre[j], fits.table.stored_unit(j));
  }
  for (Index t = 0; t < k; ++t) {
    double rise = 0;
    for (Index j = 0; j < p; ++j) rise += (x[j] - centre[j]) * record[fields.coef + j * k + t];
    fits.forecasts[row * k + t] = reading.is_determined() ? record[fields.level + t] + rise : kNan;
  }
}

// A constant column other than zero shares its effect with the intercept.
bool determines_intercept(const FitSet& fits, const Solution& solution) {
  for (Index j = 0; fits.categories && j < solution.features(); ++j) {
    if (solution.status[j] == Status::vacant && solution.scaling.centre[j] != 0) return false;
  }
  return solution.intercept_determined;
}

// The residual norms and the standard errors of a record that has its n_obs.
void write_errors(const FitSet& fits, double* record, const PendingFit& pending,
                  const Solution& solution, Workers& workers) {
  const FitFields fields = fits.fields();
  const Index p = solution.features(), k = solution.targets();
  const Statistics statistics(solution, record[fields.n_obs]);
  for (Index t = 0; t < k; ++t) {
    record[fields.residual_norm + t] =
        statistics.residual_norm(t) * std::sqrt(pending.weight_scale);
  }
  if (statistics.df_resid() == 0 || solution.model.is_penalised()) return;
  const Matrix errors = statistics.classical_errors(Basis(solution, workers));
  const bool has_intercept = determines_intercept(fits, solution);
  for (Index t = 0; t < k; ++t) {
    record[fields.stderr_of_intercept + t] = has_intercept ? errors(0, t) : kNan;
    for (Index j = 0; j < p; ++j) record[fields.stderr_of_coef + j * k + t] = errors(1 + j, t);
  }
}

}  // namespace

Solution fit_rows(const FitSet& fits, Rows rows, const Reading& reading, Workers& workers) {
  // Records need XᵀX, which `fit` does not form for fewer rows than columns.
  if (!fits.model.selects()) return fit_moments(fits.table, rows, reading, fits.model, workers);
  const Moments moments = accumulate(fits.table, rows, reading, workers);
  return moments.tally.rows ? solve_any(moments, fits.model, workers) : Solution{};
}

void write_blank(const FitSet& fits, const PendingFit& pending, double n_obs) {
  const Index k = fits.table.targets();
  double* record = fits.record(pending.record);
  std::fill_n(record, fits.record_size(), kNan);
  record[fits.fields().n_obs] = n_obs;
  record[fits.fields().rank] = 0;
  fits.findings[pending.record] = n_obs >= fits.asked_obs(pending) ? kTooFewRows
                                  : pending.is_early               ? kTooEarly
                                                                   : kBelowMinObs;
  if (fits.freedoms) std::fill_n(fits.freedoms + 2 * pending.record, 2, kNan);
  if (fits.predictors) {
    std::fill_n(fits.predictors + pending.record * fits.predictor_size(), fits.predictor_size(), 0);
  }
  if (pending.next >= 0) std::fill_n(fits.forecasts + pending.next * k, k, kNan);
}

void write_solution(const FitSet& fits, const PendingFit& pending, const Solution& solution,
                    Workers& workers) {
  const Scaling& scaling = solution.scaling;
  const double n_obs =
      fits.frequency ? count_observations(solution, true) : static_cast<double>(pending.n_obs);
  const Statistics statistics(solution, n_obs);
  const auto rank = static_cast<double>(statistics.rank());
  if (n_obs < fits.least_obs(pending) || fits.has_decayed_away(pending, rank)) {
    return write_blank(fits, pending, n_obs);
  }

  const Index p = solution.features(), k = solution.targets();
  const FitFields fields = fits.fields();
  std::vector<double> record(fields.size, kNan);
  record[fields.n_obs] = n_obs;
  record[fields.rank] = rank;
  record[fields.holds_constant] = solution.holds_constant;
  record[fields.condition] = solution.may_lose_digits()
                                 ? condition_number(solution, workers)
                                 : std::sqrt(std::max(1.0, solution.inverse_norm));
  const bool is_hopeless = record[fields.condition] > kHopelessCondition;
  if (is_hopeless) {
    write_blank(fits, pending, n_obs);
    for (Index at : {fields.rank, fields.condition}) fits.record(pending.record)[at] = record[at];
  }
  fits.note_findings(pending, rank, record[fields.condition]);
  if (!solution.least_norm) fits.findings[pending.record] |= kNotLeastNorm;
  if (is_hopeless) return;
  for (Index j = 0; j < p; ++j) {
    record[fields.centre + j] = times_two_to(scaling.centre[j], scaling.exponent[j]);
  }
  for (Index t = 0; t < k; ++t) {
    const int exponent = scaling.exponent[p + t];
    for (Index j = 0; j < p; ++j) record[fields.coef + j * k + t] = solution.slope(j, t);
    record[fields.intercept + t] = solution.intercept(t);
    record[fields.level + t] =
        times_two_to(scaling.centre[p + t] + solution.by_target(Solution::kLevel, t), exponent);
    record[fields.r2 + t] = statistics.r2(t);
  }
  write_errors(fits, record.data(), pending, solution, workers);
  std::copy_n(record.data(), fits.record_size(), fits.record(pending.record));

  std::vector<double> probe;
  if (fits.categories) {
    // A penalty settles what the rows leave open.
    probe = solution.model.is_penalised() ? std::vector<double>(1 + p)
                                          : probe_of(solution, fits.table, workers);
    hide_undetermined(fits, pending.record, {probe.data(), nullptr, 1, 1 + p, 1},
                      determines_intercept(fits, solution));
  }
  if (pending.next >= 0) write_forecast(fits, pending.next, record.data(), probe);
}

void rewrite_errors(const FitSet& fits, const PendingFit& pending, const Solution& of_residuals,
                    Workers& workers) {
  double* record = fits.record(pending.record);
  if (std::isnan(record[fits.fields().residual_norm])) return;
  write_errors(fits, record, pending, of_residuals, workers);
}

void hide_undetermined(const FitSet& fits, Index place, const View& probe,
                       bool intercept_is_determined) {
  const Index p = fits.table.features(), k = fits.table.targets();
  const FitFields fields = fits.fields();
  double* record = fits.record(place);
  if (fits.predictors) {
    double* to =
        std::copy_n(record + fields.coef, p * k, fits.predictors + place * fits.predictor_size());
    for (Index j = 0; j <= p; ++j) to[j] = probe(0, j);
  }
  for (Index j = 0; j < p; ++j) {
    if (probe(0, 1 + j) != 0) std::fill_n(record + fields.coef + j * k, k, kNan);
  }
  if (fits.model.intercept && !intercept_is_determined) {
    std::fill_n(record + fields.intercept, k, kNan);
  }
}

void write_freedoms(const FitSet& fits, const PendingFit& pending, const Solution& solution,
                    const Moments& twice_decayed, Workers& workers) {
  if (std::isnan(fits.record(pending.record)[fits.fields().residual_norm])) return;
  const Index p = solution.features();
  const Scaling& scaling = solution.scaling;
  const Moments twice = rescaled(twice_decayed, scaling.exponent, scaling.weight_exponent);
  const Matrix to_unit = Basis(solution, workers).to_unit();
  const View slopes = to_unit.row_range(1, p);
  const Matrix mean(1, 1 + p, Digits::extended);  // of [1, x - centre]
  mean.set(0, 0, extended(1));
  for (Index j = 0; j < p; ++j) mean.set(0, 1 + j, twice.mean(j) - extended(scaling.centre[j]));
  const Matrix unit_mean = product(mean, to_unit), image = product(twice.xx(), slopes);
  Extended trace{};
  for (Index c = 0; c < to_unit.columns; ++c) {
    trace = trace + dot(slopes, c, image, c) +
            twice.weight() * unit_mean.get(0, c) * unit_mean.get(0, c);
  }
  const bool interpolates = !solution.model.is_penalised() && pending.rows <= to_unit.columns;
  const double of_constant = solution.holds_constant ? twice.weight().hi / solution.weight : 0;
  write_freedoms(fits, pending, interpolates ? 0 : pending.mass - pending.weight_scale * trace.hi,
                 pending.mass - pending.weight_scale * of_constant);
}

}  // namespace fast_ols
