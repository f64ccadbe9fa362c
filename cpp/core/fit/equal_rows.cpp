#include "core/fit/equal_rows.hpp"

#include <numeric>

#include "core/fit/dual.hpp"

namespace fast_ols {
namespace {

// For each row, the first that equals it.
std::vector<Index> first_equals(const HeldEntries& entries, Index rows) {
  const auto precedes = [&](Index a, Index b) {
    const auto key = [](const HeldEntries::Entry& e) { return std::pair(e.place, e.value); };
    return std::ranges::lexicographical_compare(entries.row(a), entries.row(b), {}, key, key);
  };
  std::vector<Index> order(rows), firsts(rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, precedes);
  for (Index i = 0; i < rows; ++i) {
    const bool is_new = i == 0 || precedes(order[i - 1], order[i]);
    firsts[order[i]] = is_new ? order[i] : firsts[order[i - 1]];
  }
  return firsts;
}

}  // namespace

std::optional<Solution> fit_distinct_rows(const Table& table, const WideRows& data,
                                          const Reading& reading, const Model& model,
                                          Workers& workers) {
  if (!data.entries().holds_all() || model.ridge > 0) return {};
  const Rows rows = data.rows();
  const Index n = rows.count, p = table.features(), k = table.targets();
  const std::vector<Index> firsts = first_equals(data.entries(), n);
  // Without an intercept, a row of zeros is fitted as zero whatever the slopes are.
  const auto counts = [&](Index i) { return model.intercept || !data.entries().row(i).empty(); };
  std::vector<Index> distinct;
  for (Index i = 0; i < n; ++i) {
    if (firsts[i] == i && counts(i)) distinct.push_back(rows[i]);
  }
  if (std::ssize(distinct) == n || distinct.empty()) return {};

  // The targets and then the weight: as given, and merged into the first of the equal rows.
  const Matrix given(n, k + 1, Digits::float64);
  const Matrix merged = Matrix::zeros(table.rows(), k + 1, Digits::extended);
  for (Index i = 0; i < n; ++i) {
    given(i, k) = 1;
    table.read(rows.part(i, 1), p, given.block(i, 0, 1, k + table.weighted()));
    const Index to = rows[firsts[i]];
    merged.set(to, k, merged.get(to, k) + extended(given(i, k)));
    const Extended share = extended(given(i, k)) / merged.get(to, k);
    for (Index t = 0; t < k && counts(i); ++t) {
      merged.set(to, t, merged.get(to, t) + share * (extended(given(i, t)) - merged.get(to, t)));
    }
  }
  Table reduced;
  reduced.add_columns(table, Table::Role::feature, 0, p);
  reduced.add_matrix(Table::Role::target, merged.column_range(0, k));
  reduced.add_matrix(Table::Role::weight, merged.column_range(k, 1));
  if (!is_finite(merged)) return {};
  std::optional<Solution> solution =
      Dual(reduced, {0, std::ssize(distinct), distinct.data()}, reading, model, workers).solve();
  if (!solution) return {};

  const Scaling& scaling = solution->scaling;
  for (Index i = 0; i < n; ++i) {
    const double weight = times_two_to(given(i, k), -scaling.weight_exponent);
    if (!counts(i)) solution->weight += weight;
    for (Index t = 0; t < k; ++t) {
      const Extended residual = extended(given(i, t)) - merged.get(rows[firsts[i]], t);
      const double own = weight * square(times_two_to(residual.hi, -scaling.exponent[p + t]));
      for (const Index row : {Solution::kRss, Solution::kTotalSquare}) {
        solution->by_target.set(row, t, solution->by_target.get(row, t) + extended(own));
      }
    }
  }
  return solution;
}

}  // namespace fast_ols
