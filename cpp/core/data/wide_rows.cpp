#include "core/data/wide_rows.hpp"

#include <Eigen/Core>

#include "core/support/tolerances.hpp"

namespace fast_ols {
namespace {

void read_tall(const Table& table, Rows rows, Index first, const View& out) {
  if (rows.order && rows[rows.count - 1] - rows[0] == rows.count - 1 &&
      std::is_sorted(rows.order + rows.begin, rows.order + rows.begin + rows.count)) {
    rows = {rows[0], rows.count};
  }
  for (Index i = 0; i < rows.count; i += kMaxPanelRows) {
    const Rows part = rows.part(i, kMaxPanelRows);
    table.read(part, first, out.row_range(i, part.count));
  }
}

// The largest magnitude in each row, or NaN for a row with a value that is not finite: adding
// zero times each value carries that through `max`.
std::vector<double> row_magnitudes(const Table& table, Rows rows, Range columns, Workers& workers) {
  constexpr Index kBlock = 64, kTaskCells = 1 << 17;
  const Index task_columns = round_up(kTaskCells / (rows.count + 1) + 1, kBlock);
  const auto measure = [&](Index task, int) {
    std::vector<double> largest(rows.count);
    const Matrix cells(std::min(rows.count, kMaxPanelRows), kBlock, Digits::float64);
    const Index end = std::min(columns.count, (task + 1) * task_columns);
    for (Index i = 0; i < rows.count; i += kMaxPanelRows) {
      workers.checkpoint();
      for (Index j = task * task_columns; j < end; j += kBlock) {
        const Rows part = rows.part(i, kMaxPanelRows);
        const View block = cells.block(0, 0, part.count, std::min(kBlock, end - j));
        table.read(part, columns.first + j, block);
        for (Index c = 0; c < block.columns; ++c) {
          for (Index r = 0; r < block.rows; ++r) {
            largest[i + r] = std::max(largest[i + r], std::abs(block(r, c))) + 0 * block(r, c);
          }
        }
      }
    }
    return largest;
  };
  return reduce(workers, std::max<Index>(1, count_steps(columns.count, task_columns)), measure,
                [](std::vector<double>& a, const std::vector<double>& b) {
                  for (std::size_t i = 0; i < a.size(); ++i) a[i] = std::max(a[i], b[i]) + 0 * b[i];
                });
}

// The same for all the features, of which some may be held as entries.
std::vector<double> feature_magnitudes(const Table& table, Rows rows, const HeldEntries& entries,
                                       Workers& workers) {
  std::vector<double> largest(rows.count);
  const auto note = [&](Index i, double value) {
    largest[i] = std::max(largest[i], std::abs(value)) + 0 * value;
  };
  for (Index first = 0, end = 0; first < table.features(); first = end) {
    const bool is_held = entries.holds(first);
    for (; end < table.features() && entries.holds(end) == is_held; ++end) {
      if (!is_held) continue;
      for (const auto& [i, value] : entries.column(end)) note(i, value);
    }
    if (is_held) continue;
    const std::vector<double> part = row_magnitudes(table, rows, {first, end - first}, workers);
    for (Index i = 0; i < rows.count; ++i) note(i, part[i]);
  }
  return largest;
}

}  // namespace

WideRows::WideRows(const Table& table, Rows rows, Missing missing, bool centred, double least_scale,
                   Workers& workers)
    : table_(table), centred_(centred), scaling_(table.columns()), seen_(table.columns()) {
  const double largest = find_usable_rows(rows, missing, workers);
  if (order_.empty()) return;
  read_weights();
  find_thin_columns();
  const double scale = std::max(largest, times_two_to(least_scale, -scaling_.weight_exponent / 2));
  // Ordinary magnitudes need no scaling, which saves a step of every reading.
  constexpr int kOrdinary = 32;
  const int exponent = std::abs(exponent_of(scale)) <= kOrdinary ? 0 : exponent_of(scale);
  std::fill_n(scaling_.exponent.begin(), table.features(), exponent);
  for (Index j = table.features(); j < table.columns(); ++j) {
    scaling_.exponent[j] = exponent_of(
        largest_values(table, this->rows(), {j}, scaling_.weight_exponent, false, workers)[0]);
  }
}

// Returns the largest magnitude among their features.
double WideRows::find_usable_rows(Rows rows, Missing missing, Workers& workers) {
  const Index p = table_.features();
  entries_ = HeldEntries(table_, rows);
  const auto features = feature_magnitudes(table_, rows, entries_, workers);
  const auto others =
      row_magnitudes(table_, rows, {p, table_.targets() + table_.weighted()}, workers);
  std::vector<double> weights(rows.count, 1.0);
  if (table_.weighted()) {
    read_tall(table_, rows, table_.columns(), {weights.data(), nullptr, rows.count, 1, 0});
  }
  double largest = 0;
  for (Index i = 0; i < rows.count; ++i) {
    const bool finite = !std::isnan(features[i]) && !std::isnan(others[i]);
    tally_.dropped += !finite || weights[i] < 0;
    if (!finite || weights[i] <= 0) continue;
    order_.push_back(rows[i]);
    largest = std::max(largest, features[i]);
  }
  if (tally_.dropped) check_values(table_, rows, missing, workers);
  tally_.rows = std::ssize(order_);
  if (tally_.rows < rows.count) entries_ = HeldEntries(table_, this->rows());
  return largest;
}

void WideRows::read_weights() {
  const Index n = tally_.rows;
  roots_ = make_block(1, Digits::extended);
  fill_zero(roots_);
  std::fill_n(roots_.hi, n, 1.0);
  if (table_.weighted()) read_tall(table_, rows(), table_.columns(), roots_);
  scaling_.weight_exponent = exponent_of(*std::max_element(roots_.hi, roots_.hi + n)) & ~1;
  for (Index i = 0; i < n; ++i) {
    tally_.log_weights += std::log(roots_(i));
    const Extended weight = extended(times_two_to(roots_(i), -scaling_.weight_exponent));
    weight_ = weight_ + weight;
    roots_.set(i, 0, square_root(weight));
    shares_.push_back(weight.hi);
  }
  for (double& share : shares_) share /= weight_.hi;
  heaviest_ = std::max_element(shares_.begin(), shares_.end()) - shares_.begin();
}

void WideRows::find_thin_columns() {
  // With more entries than this share of the rows, a column's products are quicker as a block.
  constexpr Index kRowsPerEntry = 12;
  for (Index j = 0; j < features(); ++j) {
    if (!entries_.holds(j)) continue;
    is_thin_.resize(features());
    double share = 0;
    for (const auto& entry : entries_.column(j)) share += shares_[entry.place];
    // With at most half of the weight, its squares are at most twice the centred ones.
    const Index count = std::ssize(entries_.column(j));
    is_thin_[j] = seen_[j] = (count - 1) * kRowsPerEntry <= tally_.rows && share <= 0.5;
  }
}

void WideRows::read_cells(Index first, const View& block) const {
  for (Index j = 0, end = 0; j < block.columns; j = end) {
    while (end < block.columns && !entries_.holds(first + end)) ++end;
    if (end > j) {
      read_tall(table_, rows(), first + j, block.column_range(j, end - j));
      continue;
    }
    std::fill_n(block.column(j), tally_.rows, 0.0);
    for (const auto& [i, value] : entries_.column(first + j)) block(i, j) = value;
    ++end;
  }
}

Matrix WideRows::make_block(Index columns, Digits digits) const {
  return {round_up(tally_.rows, kRowMultiple), columns, digits};
}

void WideRows::look_at(Index column, const double* values) {
  const Index n = tally_.rows;
  const double typical = values[heaviest_];
  seen_[column] = true;
  if (centred_) {
    // As a shift from one of its values, the mean of a constant column is exact.
    const Eigen::Map<const Eigen::ArrayXd> all(values, n), shares(shares_.data(), n);
    scaling_.centre[column] = typical + ((all - typical) * shares).sum();
  } else if (column < table_.features() && typical != 0) {
    const double rounding = table_.stored_unit(column) * std::abs(typical);
    const auto is_near = [&](double value) { return std::abs(value - typical) <= rounding; };
    if (std::all_of(values, values + n, is_near)) has_constant_ = true;
  }
}

View WideRows::read(Index first, const View& block) {
  const Index n = tally_.rows;
  fill_zero(block.row_range(n, block.rows - n));
  read_cells(first, block);
  PowerOfTwo scale(0);
  for (Index j = 0; j < block.columns; ++j) {
    const int exponent = scaling_.exponent[first + j];
    if (j == 0 || exponent != scaling_.exponent[first + j - 1]) scale = PowerOfTwo(-exponent);
    double* values = block.column(j);
    if (exponent != 0) std::transform(values, values + n, values, scale);
    if (!seen_[first + j]) look_at(first + j, values);
  }
  kernels().centre_rows(block, scaling_.centre.data() + first, roots_);
  return block.row_range(0, n);
}

}  // namespace fast_ols
