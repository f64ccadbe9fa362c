#include "core/data/survey.hpp"

#include <tuple>

#include "core/data/sparse_columns.hpp"

namespace fast_ols {
namespace {

// Few enough rows for the cache lines of a row-major table to last from column to column.
constexpr Index kSurveyRows = 128;
constexpr Index kCellsPerTask = 1 << 20;

class ColumnReader {
 public:
  ColumnReader(const Table& table, Rows rows) : table_(table), rows_(rows) {}

  const double* operator()(Index column) {
    table_.read(rows_, column, {values_, nullptr, rows_.count, 1, kSurveyRows});
    return values_;
  }

 private:
  const Table& table_;
  Rows rows_;
  double values_[kSurveyRows];
};

// A table's columns, the weights included, as dense ranges and as the entries of the sparse ones.
class Parts {
 public:
  explicit Parts(const Table& table) : runs_(table.sparse_features()) {
    Index next = 0;
    for (const auto& [first, columns] : runs_) {
      dense_.push_back({next, first});
      next = first + columns->columns();
    }
    dense_.push_back({next, table.columns() + table.weighted()});
  }

  // About as many cells as a row costs.
  Index width() const {
    Index count = 4 * std::ssize(runs_);
    for (const auto& [begin, end] : dense_) count += end - begin;
    return count;
  }

  bool is_dense(Index column) const {
    return column >= std::ranges::upper_bound(dense_, column, {}, &Span::second)->first;
  }

  // visit(first column, count), for up to `most` at a time
  template <class Visit>
  void for_dense(Index most, const Visit& visit) const {
    for (const auto& [begin, end] : dense_) {
      for (Index j = begin; j < end; j += most) visit(j, std::min(most, end - j));
    }
  }

  // visit(place among the rows, column, value). Entries that are all 1 count only if `with_ones`.
  template <class Visit>
  void for_entries(Rows rows, bool with_ones, const Visit& visit) const {
    Entries entries;
    for (const auto& run : runs_) {
      run.second->list(rows, entries);
      if (entries.values.empty() && !with_ones) continue;
      entries.for_each([&](Index i, Index at) {
        const double value = entries.value(at);
        if (!std::isfinite(value) && !run.second->contrasts().empty())
          return visit(i, run.first, value);
        run.second->for_columns_of(entries.slots[at], [&](Index j, double factor) {
          visit(i, run.first + j, factor * value);
        });
      });
    }
  }

 private:
  using Span = std::pair<Index, Index>;
  std::vector<std::pair<Index, const SparseColumns*>> runs_;
  std::vector<Span> dense_;
};

// Folds visit(result, some rows) over all the rows.
template <class T, class Visit, class Add>
T fold(Rows rows, Index columns, const T& empty, Workers& workers, const Visit& visit,
       const Add& add) {
  const Index step = round_up(count_steps(kCellsPerTask, columns + 1), kSurveyRows);
  const auto make = [&](Index task, int) {
    T result = empty;
    const Rows own = rows.part(task * step, step);
    for (Index i = 0; i < own.count; i += kSurveyRows) visit(result, own.part(i, kSurveyRows));
    return result;
  };
  return reduce(workers, std::max<Index>(1, count_steps(rows.count, step)), make, add);
}

void keep_first(BadValue& first, BadValue::Kind kind, Index row, Index column) {
  if (row >= 0 && (first.row < 0 || std::tie(row, column) < std::tie(first.row, first.column))) {
    std::tie(first.kind, first.row, first.column) = std::tie(kind, row, column);
  }
}

}  // namespace

void check_values(const Table& table, Rows rows, Missing missing, Workers& workers) {
  using Kind = BadValue::Kind;
  const Parts parts(table);
  const auto visit = [&](BadValue& first, Rows some) {
    ColumnReader read(table, some);
    bool incomplete[kSurveyRows] = {};
    const auto inspect = [&](Index i, Index j, double value) {
      if (std::isfinite(value) && !(j == table.columns() && value < 0)) return;
      const Kind kind = std::isnan(value)   ? Kind::missing
                        : std::isinf(value) ? Kind::infinite
                                            : Kind::negative;
      incomplete[i] |= kind == Kind::missing;
      if (kind != Kind::missing || missing == Missing::raise) keep_first(first, kind, some[i], j);
    };
    parts.for_dense(1, [&](Index j, Index) {
      const double* values = read(j);
      for (Index i = 0; i < some.count; ++i) inspect(i, j, values[i]);
    });
    parts.for_entries(some, false, inspect);
    first.rows_with_missing += std::count(incomplete, incomplete + some.count, true);
  };
  const auto add = [](BadValue& first, const BadValue& other) {
    keep_first(first, other.kind, other.row, other.column);
    first.rows_with_missing += other.rows_with_missing;
  };
  const BadValue first = fold(rows, parts.width(), BadValue{}, workers, visit, add);
  if (first.row >= 0) throw first;
}

std::vector<std::uint8_t> usable_rows(const Table& table, Rows rows, Missing missing,
                                      Workers& workers) {
  constexpr Index kColumns = 16;
  const Parts parts(table);
  std::vector<std::uint8_t> flags(rows.count, 1);
  std::atomic<bool> invalid = false;
  const auto inspect = [&](Index column, const double* values, Index count, std::uint8_t* usable) {
    const bool is_weight = column == table.columns();
    for (Index i = 0; i < count; ++i) {
      const double value = values[i];
      if (std::isfinite(value) && (!is_weight || value > 0)) continue;
      usable[i] = 0;
      if (std::isnan(value) ? missing == Missing::raise : value != 0) invalid = true;
    }
  };
  const auto inspect_rows = [&](Index first, Index count) {
    double cells[kSurveyRows * kColumns];
    for (Index i = 0; i < count; i += kSurveyRows) {
      const Rows some = rows.part(first, count).part(i, kSurveyRows);
      parts.for_entries(some, false, [&](Index row, Index j, double value) {
        inspect(j, &value, 1, &flags[first + i + row]);
      });
      parts.for_dense(kColumns, [&](Index j, Index width) {
        const View block{cells, nullptr, some.count, width, kSurveyRows};
        table.read(some, j, block);
        for (Index c = 0; c < block.columns; ++c) {
          if (j + c < table.columns() && is_finite(block.column_range(c, 1))) continue;
          inspect(j + c, block.column(c), some.count, &flags[first + i]);
        }
      });
    }
  };
  workers.for_ranges(rows.count, count_steps(kCellsPerTask / 8, parts.width() + 1), inspect_rows);
  if (invalid) check_values(table, rows, missing, workers);
  return flags;
}

std::vector<std::uint8_t> lacking_a_target(const Table& table, Rows rows, Workers& workers) {
  std::vector<std::uint8_t> flags(rows.count);
  workers.for_ranges(rows.count, kSurveyRows, [&](Index first, Index count) {
    ColumnReader read(table, rows.part(first, count));
    for (Index j = table.features(); j < table.columns(); ++j) {
      const double* values = read(j);
      for (Index i = 0; i < count; ++i) flags[first + i] |= std::isnan(values[i]);
    }
  });
  return flags;
}

std::vector<double> largest_values(const Table& table, Rows rows, const std::vector<Index>& columns,
                                   int weight_exponent, bool complete_rows, Workers& workers) {
  const Parts parts(table);
  std::vector<Index> dense, place_of(table.features(), -1);  // among `columns`
  for (Index j = 0; j < std::ssize(columns); ++j) {
    if (parts.is_dense(columns[j])) {
      dense.push_back(j);
    } else {
      place_of[columns[j]] = j;
    }
  }
  const auto visit = [&](std::vector<double>& largest, Rows some) {
    ColumnReader read(table, some);
    double factor[kSurveyRows];
    std::fill_n(factor, some.count, 1.0);
    if (table.weighted()) {
      const double* weights = read(table.columns());
      for (Index i = 0; i < some.count; ++i) {
        factor[i] = std::sqrt(times_two_to(weights[i], -weight_exponent));
      }
    }
    if (complete_rows) {
      const auto inspect = [&](Index i, Index, double value) {
        factor[i] = std::isnan(value) ? 0 : factor[i];
      };
      parts.for_dense(1, [&](Index j, Index) {
        const double* values = read(j);
        for (Index i = 0; i < some.count; ++i) inspect(i, j, values[i]);
      });
      parts.for_entries(some, false, inspect);
    }
    if (dense.size() < columns.size()) {
      parts.for_entries(some, true, [&](Index i, Index column, double value) {
        const Index j = place_of[column];
        if (j >= 0) largest[j] = std::max(largest[j], std::abs(value) * factor[i]);
      });
    }
    for (const Index j : dense) {
      const double* values = read(columns[j]);
      const bool is_weight = columns[j] == table.columns();
      double top = largest[j];
      for (Index i = 0; i < some.count; ++i) {
        top = std::max(top, std::abs(values[i]) * (is_weight ? factor[i] > 0 : factor[i]));
      }
      largest[j] = top;
    }
  };
  const auto add = [](std::vector<double>& largest, const std::vector<double>& other) {
    for (std::size_t j = 0; j < other.size(); ++j) largest[j] = std::max(largest[j], other[j]);
  };
  return fold(rows, std::ssize(dense) + 4 * (dense.size() < columns.size()),
              std::vector<double>(columns.size()), workers, visit, add);
}

}  // namespace fast_ols
