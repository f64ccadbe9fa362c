#include "core/fit/fit.hpp"

#include <stdexcept>

#include "core/fit/dual.hpp"
#include "core/fit/equal_rows.hpp"

namespace fast_ols {
namespace {

// Up to this many features, XᵀX is cheap even when it is the larger side.
constexpr Index kFewFeatures = 1024;

// Spreads the solution of some features over all of them.
Solution widen(Solution narrow, const std::vector<Index>& kept, std::vector<Status> status) {
  const Index p = std::ssize(status), k = narrow.targets(), rank = std::ssize(kept);
  Scaling scaling(p + k);
  scaling.weight_exponent = narrow.scaling.weight_exponent;
  const Matrix coef = Matrix::zeros(p, k, Digits::extended);
  for (Index from = 0; from < rank + k; ++from) {
    const Index to = from < rank ? kept[from] : p + from - rank;
    scaling.centre[to] = narrow.scaling.centre[from];
    scaling.exponent[to] = narrow.scaling.exponent[from];
    if (from < rank) copy(coef.row_range(to, 1), narrow.coef.row_range(from, 1));
  }
  narrow.scaling = std::move(scaling);
  narrow.coef = coef;
  narrow.status = std::move(status);
  return narrow;
}

// Applies the rank rule to the features in order, a batch at a time beside those kept so far,
// so that no matrix is much larger than the number of rows. Dependent columns get zeros.
Solution fit_first_independent(const Table& table, const WideRows& data, bool intercept,
                               Workers& workers) {
  const Rows rows = data.rows();
  const Index p = table.features(), batch = std::max<Index>(256, rows.count / 4);
  const auto fit_some = [&](const std::vector<Index>& features) {
    return fit_moments(table.with_features(features), rows, {Missing::raise, Effort::extended},
                       {intercept, 0, Collinear::drop}, workers);
  };
  std::vector<Index> kept;
  std::vector<Status> status(p, Status::dependent);
  const std::vector<bool> redundant = data.entries().redundant_columns(p);
  for (Index j = 0; j < p && std::ssize(kept) < rows.count - intercept;) {
    std::vector<Index> candidates = std::exchange(kept, {});
    for (const Index full = std::ssize(candidates) + batch; j < p && std::ssize(candidates) < full;
         ++j) {
      if (!redundant[j]) candidates.push_back(j);
      if (redundant[j] && data.entries().column(j).empty()) status[j] = Status::vacant;
    }
    const Solution some = fit_some(candidates);
    for (Index i = 0; i < std::ssize(candidates); ++i) {
      status[candidates[i]] = some.status[i];
      if (is_independent(some.status[i])) kept.push_back(candidates[i]);
    }
  }
  return widen(fit_some(kept), kept, std::move(status));
}

Solution fit_wide(const Table& table, Rows rows, const Reading& reading, const Model& model,
                  Workers& workers) {
  Dual dual(table, rows, reading, model, workers);
  const Tally tally = dual.data().tally();
  std::optional<Solution> solution;
  const bool least_norm = model.collinear == Collinear::min_norm || model.ridge > 0;
  if (tally.rows == 0) solution.emplace();
  if (!solution && least_norm)
    solution = fit_distinct_rows(table, dual.data(), reading, model, workers);
  if (!solution && least_norm) solution = dual.solve();
  if (!solution && table.features() <= kFewFeatures) {
    solution = fit_moments(table, dual.data().rows(), reading, model, workers);
  }
  if (!solution) {
    solution = fit_first_independent(table, dual.data(), model.intercept, workers);
    if (least_norm) solution = dual.shorten(*solution);
  }
  if (!solution) {
    throw std::domain_error(
        "X has more columns than rows, and their units differ so much that the slopes of least "
        "norm have no correct digit. Rescale the columns, or pass collinear=\"drop\".");
  }
  solution->tally = tally;
  return std::move(*solution);
}

}  // namespace

bool repeats_call_for_moments(const Solution& solution) {
  const Index p = solution.features(), rows = solution.tally.rows;
  const double count = times_two_to(solution.weight, solution.scaling.weight_exponent);
  if (!solution.through_rows || p > kLargestSide || count <= static_cast<double>(rows))
    return false;
  return count >= static_cast<double>(p + solution.model.intercept) ||
         (p <= kFewFeatures && solution.model.ridge == 0);
}

Solution fit(const Table& table, Rows rows, const Reading& reading, const Model& model,
             Workers& workers) {
  const Index parameters = table.features() + model.intercept;
  if (rows.count >= parameters) {
    Solution solution = fit_moments(table, rows, reading, model, workers);
    // Zero weights and missing values can leave a wide problem.
    if (solution.tally.rows == 0 || solution.tally.rows >= parameters) return solution;
  }
  if (table.features() == 0) return fit_moments(table, rows, reading, model, workers);
  return fit_wide(table, rows, reading, model, workers);
}

}  // namespace fast_ols
