#include "core/sums/sparse.hpp"

#include <stdexcept>

#include "core/sums/panel_products.hpp"
#include "core/support/tolerances.hpp"

namespace fast_ols {
namespace {

void check_structure(const SparseRows& x, const Table& table) {
  bool valid = std::ssize(x.starts) == table.rows() + 1 && x.columns.size() == x.values.size() &&
               x.starts.front() >= 0 && x.starts.back() <= std::ssize(x.values) &&
               std::is_sorted(x.starts.begin(), x.starts.end());
  for (Index row = 0; valid && row < table.rows(); ++row) {
    for (Index at = x.starts[row], last = -1; at < x.starts[row + 1]; last = x.columns[at++]) {
      valid &= x.columns[at] > last && x.columns[at] < table.features();
    }
  }
  if (!valid) throw std::invalid_argument("the sparse matrix's indices are not valid");
}

// Products of three such numbers lie between kSmallestSquare and kLargestSquare.
bool is_moderate(double value) {
  constexpr double kLargest = 1e30;
  return value == 0 || (std::abs(value) >= 1 / kLargest && std::abs(value) <= kLargest);
}

// `cells` is the row's targets and weight.
void add_row(const SparseRows& x, Index row, const View& cells, const Scaling& scaling,
             const View& sums) {
  const Index p = sums.rows - 2, k = cells.columns - 1;
  const auto add = [&](Index i, Index j, Extended term) { sums.set(i, j, sums.get(i, j) + term); };
  const Index begin = x.starts[row], end = x.starts[row + 1];
  const auto add_column = [&](Index j, Extended value, Index entries_end) {
    const Extended weighted = extended(cells(0, k)) * value;
    add(0, 1 + j, weighted);
    for (Index at = begin; at < entries_end; ++at) {
      add(1 + x.columns[at], 1 + j,
          x.values[at] == 1 ? weighted : weighted * extended(x.values[at]));
    }
    return weighted;
  };
  add(0, 0, extended(cells(0, k)));
  for (Index at = begin; at < end; ++at) add_column(x.columns[at], extended(x.values[at]), at + 1);
  for (Index t = 0; t < k; ++t) {
    const Extended y = exact_sum(cells(0, t), -scaling.centre[p + t]);
    add(1 + p, 1 + p + t, add_column(p + t, y, end) * y);
  }
}

}  // namespace

std::optional<Moments> accumulate_sparse(const SparseRows& x, const Table& table,
                                         Workers& workers) {
  check_structure(x, table);
  if (!std::all_of(x.values.begin(), x.values.end(), is_moderate)) return {};
  const Index p = table.features(), k = table.targets();
  Plan plan{Scaling(table.columns()), Precision::extended};
  centre_on_sample(plan.scaling, table, table.all_rows(), Missing::raise);

  // A task has enough rows to pay for its own sums. Each term leaves an error of about 1e-32 of the
  // sum, or none if it is a plain float64: a million of them come to kExtendedNoise.
  const Index step = round_up(std::clamp<Index>(p * (p + k), 1 << 14, 1 << 20), kMaxPanelRows);
  std::atomic<bool> moderate = true;
  const auto sum_task = [&](Index task, int) {
    Sums sums{SumsShape{p, k, false}.zeros(Digits::extended), {}};
    const Matrix cells(kMaxPanelRows, k + 1, Digits::float64);
    std::fill_n(cells.column(k), kMaxPanelRows, 1.0);
    const Rows own = table.all_rows().part(task * step, step);
    for (Index first = 0; first < own.count; first += kMaxPanelRows) {
      workers.checkpoint();
      const Rows rows = own.part(first, kMaxPanelRows);
      table.read(rows, p, cells.block(0, 0, rows.count, k + table.weighted()));
      for (Index i = 0; i < rows.count; ++i) {
        for (Index j = 0; j <= k; ++j) {
          if (!is_moderate(cells(i, j))) moderate = false;
        }
        if (cells(i, k) == 0) continue;
        add_row(x, rows[i], cells.row_range(i, 1), plan.scaling, sums.products);
        sums.tally += {1, 0, table.weighted() ? std::log(cells(i, k)) : 0};
      }
    }
    return sums;
  };
  Sums sums = reduce(workers, count_steps(table.rows(), step), sum_task, add_sums);
  std::vector<double> squares(table.columns());
  for (Index j = 0; j < table.columns(); ++j) squares[j] = sums.products(1 + std::min(j, p), 1 + j);
  Moments moments = to_moments(std::move(sums), table, plan, nullptr, workers);
  for (Index j = 0; j < table.columns(); ++j) {
    if (squares[j] > kOffCentre * moments.centred_square(j)) return {};
  }
  return moderate ? std::optional(moments) : std::nullopt;
}

}  // namespace fast_ols
