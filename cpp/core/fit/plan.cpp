#include "core/fit/plan.hpp"

#include <stdexcept>

#include "core/data/sparse_columns.hpp"
#include "core/fit/centres.hpp"
#include "core/fit/forecast.hpp"
#include "core/sums/sparse_products.hpp"

namespace fast_ols {
namespace {

// Float32 products need a second pass, which pays from this many features per float64 lane on.
constexpr Index kMixedFeaturesPerLane = 20;
// A second pass is cheap while the targets are this many times fewer than the features.
constexpr Index kFeaturesPerTarget = 16;
// Each repeat gains the pass's full precision in the centre or the guess, so more cannot help.
constexpr int kMostRepeats = 3;
// The offsets of a rough centre add to `error_growth` in proportion to the number of features.
constexpr Index kFewestFinelyCentred = 256;
// Beside many categories, fewer dense columns gain too little to risk a second pass.
constexpr Index kFewestDenseInFloat64 = 24;

Precision lowest_precision(const Problem& problem) {
  const Table& table = problem.table;
  const Index n = problem.rows.count, p = table.features();
  const bool small = n * table.columns() <= kAlwaysExtendedCells;
  if (problem.reading.effort == Effort::extended || small || n <= p) return Precision::extended;
  if (has_many_slots(table)) {
    // Sums that skip the zeros are extended anyway. Only many dense columns gain from float64.
    Index dense = p;
    for (const auto& run : table.sparse_features()) dense -= run.second->columns();
    const bool gains = dense >= kFewestDenseInFloat64 && n * dense * dense / p >= p * p;
    return gains ? Precision::float64 : Precision::extended;
  }
  const bool pays = p >= kMixedFeaturesPerLane * kernels().lanes && n >= 4 * p;
  if (!problem.has_few_targets() || !pays) return Precision::float64;
  bool narrow = true;
  for (Index j = 0; j < p; ++j) narrow &= table.stored_unit(j) >= kStoredSingleUnit;
  return narrow || problem.reading.effort == Effort::mixed ? Precision::float32
                                                           : Precision::float64;
}

Attempt with_more_digits(Attempt plan, const Findings& findings) {
  plan.precision =
      findings.precision == Precision::float32 ? Precision::float64 : Precision::extended;
  plan.guess = {};
  plan.targets_only = false;
  plan.repeats = 0;
  if (plan.precision == Precision::extended)
    centre_for_exact_shifts(plan.scaling, findings.moments);
  return plan;
}

Attempt rescaled(Attempt plan, const Problem& problem, Workers& workers) {
  if (plan.rescaled) throw std::range_error("the weights span too wide a range for float64");
  check_values(problem.table, problem.rows, plan.missing, workers);
  scale_to_unit(plan.scaling, problem.table, problem.rows, plan.missing, workers);
  plan.guess = {};
  plan.targets_only = false;
  plan.rescaled = true;
  return plan;
}

}  // namespace

bool Problem::has_few_targets() const {
  return single_model && kFeaturesPerTarget * table.targets() <= table.features();
}

double Problem::tolerance_of(Precision precision) const {
  if (precision == Precision::float32) return kMixedVarianceTolerance;
  const bool refines = has_few_targets() && table.features() >= kFewestRefinedFeatures;
  return refines ? kRssTolerance : kCoefficientTolerance;
}

Attempt first_plan(const Problem& problem, Workers& workers) {
  Attempt plan{
      {Scaling(problem.table.columns()), lowest_precision(problem), problem.reading.missing}};
  const Table& table = problem.table;
  const auto centre = [&] {
    centre_on_sample(plan.scaling, table, problem.rows, plan.missing, digits_of(plan.precision));
  };
  centre();
  if (plan.precision != Precision::extended) {
    plan.precision = forecast_precision(problem, plan, workers);
    if (plan.precision == Precision::extended) centre();
  }
  if (!takes_strips(plan.precision, table.features())) return plan;
  if (plan.precision == Precision::extended) {
    centre_for_exact_shifts(plan.scaling, table, problem.rows, workers);
  } else if (plan.precision == Precision::float32 || table.features() >= kFewestFinelyCentred) {
    centre_finely(plan, table, problem.rows, workers);
  }
  return plan;
}

bool may_recentre(const Attempt& plan) { return !plan.targets_only && plan.repeats < kMostRepeats; }

Attempt next_plan(Attempt plan, const Findings& findings, const Problem& problem,
                  Workers& workers) {
  switch (findings.flaw) {
    case Flaw::none: break;
    case Flaw::out_of_range:
      if (plan.precision != Precision::float32) return rescaled(std::move(plan), problem, workers);
      plan.precision = Precision::float64;
      break;
    case Flaw::off_centre:
      ++plan.repeats;
      plan.scaling.centre = findings.moments.scaling.centre;
      break;
    case Flaw::too_coarse: return with_more_digits(std::move(plan), findings);
    case Flaw::poor_guess:
      if (++plan.repeats > kMostRepeats) return with_more_digits(std::move(plan), findings);
      plan.scaling.centre = findings.moments.scaling.centre;
      plan.guess = Matrix::copy_of(findings.coef, Digits::float64);
      plan.precision = findings.grade == Grade::sound ? Precision::float64 : Precision::extended;
      plan.targets_only = true;
      break;
  }
  return plan;
}

}  // namespace fast_ols
