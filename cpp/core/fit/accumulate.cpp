#include "core/fit/accumulate.hpp"

#include "core/fit/forecast.hpp"
#include "core/fit/passes.hpp"

namespace fast_ols {
namespace {

// Fits a sample from all over the rows, for about 1% of the work, so that the first full pass is
// usually the right one.
Attempt rehearsed(Attempt plan, const Problem& problem, Workers& workers) {
  constexpr Index kShare = 128, kMostRows = 1 << 14, kRun = 32;
  const Index n = problem.rows.count, fewest = std::max<Index>(256, 4 * problem.table.features());
  if (plan.precision == Precision::extended || n < kShare / 2 * fewest) return plan;
  const std::vector<Index> order =
      spread_rows(problem.rows, std::max(fewest, std::min(n / kShare, kMostRows)), kRun);
  Passes passes(problem, workers);
  const Findings findings = passes.rehearse(plan, {0, std::ssize(order), order.data()});
  plan = next_plan(std::move(plan), findings, problem, workers);
  plan.repeats = 0;
  // The sample's XᵀX cannot be kept, but its guess can.
  if (std::exchange(plan.targets_only, false)) plan.precision = Precision::float64;
  const bool left_float32 =
      findings.precision == Precision::float32 && plan.precision == Precision::float64;
  return left_float32 ? rehearsed(std::move(plan), problem, workers) : plan;
}

void run_until_sound(Passes& passes, const Problem& problem, Workers& workers) {
  Attempt plan = rehearsed(first_plan(problem, workers), problem, workers);
  for (;;) {
    workers.checkpoint();
    const Findings findings = passes.run(plan);
    if (findings.flaw == Flaw::none) return;
    plan = next_plan(std::move(plan), findings, problem, workers);
  }
}

}  // namespace

Moments accumulate(const Table& table, Rows rows, const Reading& reading, Workers& workers) {
  // Errors that are small against the centred XᵀX in every direction stay so when columns are left
  // out, or when a mean, a ridge or more rows are added.
  const Problem problem{table, rows, reading, Model{}, false};
  Passes passes(problem, workers);
  run_until_sound(passes, problem, workers);
  return std::move(passes).moments();
}

std::optional<Moments> if_sound(Sums sums, const Table& table, const Plan& plan, Workers& workers) {
  const Problem problem{table, {0, 0}, {plan.missing}, Model{}, false};
  Passes passes(problem, workers);
  if (!passes.accept(std::move(sums), plan)) return {};
  return std::move(passes).moments();
}

Solution fit_moments(const Table& table, Rows rows, const Reading& reading, const Model& model,
                     Workers& workers) {
  const Problem problem{table, rows, reading, model, true};
  Passes passes(problem, workers);
  run_until_sound(passes, problem, workers);
  return std::move(passes).solution();
}

Solution solve(const Moments& moments, const Model& model, Workers& workers) {
  if (moments.tally.rows == 0) return without_rows(moments.tally);
  // A combination that is exactly constant has been summed in extended precision.
  return Solver(moments, model, workers)
      .finish(noise_of(Precision::extended, moments.features), workers);
}

Solution without_rows(const Tally& tally) {
  Solution nothing;
  nothing.tally = tally;
  return nothing;
}

}  // namespace fast_ols
