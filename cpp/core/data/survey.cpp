#include "core/data/survey.hpp"

#include <tuple>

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
  const Index columns = table.columns() + table.weighted();
  const auto visit = [&](BadValue& first, Rows some) {
    ColumnReader read(table, some);
    bool incomplete[kSurveyRows] = {};
    for (Index j = 0; j < columns; ++j) {
      const double* values = read(j);
      const bool is_weight = j == table.columns();
      for (Index i = 0; i < some.count; ++i) {
        if (std::isfinite(values[i]) && !(is_weight && values[i] < 0)) continue;
        const Kind kind = std::isnan(values[i])   ? Kind::missing
                          : std::isinf(values[i]) ? Kind::infinite
                                                  : Kind::negative;
        incomplete[i] |= kind == Kind::missing;
        if (kind != Kind::missing || missing == Missing::raise) keep_first(first, kind, some[i], j);
      }
    }
    first.rows_with_missing += std::count(incomplete, incomplete + some.count, true);
  };
  const auto add = [](BadValue& first, const BadValue& other) {
    keep_first(first, other.kind, other.row, other.column);
    first.rows_with_missing += other.rows_with_missing;
  };
  const BadValue first = fold(rows, columns, BadValue{}, workers, visit, add);
  if (first.row >= 0) throw first;
}

std::vector<std::uint8_t> usable_rows(const Table& table, Rows rows, Missing missing,
                                      Workers& workers) {
  constexpr Index kColumns = 16;
  const Index columns = table.columns() + table.weighted();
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
      for (Index j = 0; j < columns; j += kColumns) {
        const View block{cells, nullptr, some.count, std::min(kColumns, columns - j), kSurveyRows};
        table.read(some, j, block);
        for (Index c = 0; c < block.columns; ++c) {
          if (j + c < table.columns() && is_finite(block.column_range(c, 1))) continue;
          inspect(j + c, block.column(c), some.count, &flags[first + i]);
        }
      }
    }
  };
  workers.for_ranges(rows.count, count_steps(kCellsPerTask / 8, columns), inspect_rows);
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
    for (Index j = 0; complete_rows && j < table.columns(); ++j) {
      const double* values = read(j);
      for (Index i = 0; i < some.count; ++i) factor[i] = std::isnan(values[i]) ? 0 : factor[i];
    }
    for (std::size_t j = 0; j < columns.size(); ++j) {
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
  return fold(rows, std::ssize(columns), std::vector<double>(columns.size()), workers, visit, add);
}

}  // namespace fast_ols
