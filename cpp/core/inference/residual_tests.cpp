#include "core/inference/residual_tests.hpp"

#include <array>
#include <numeric>

#include "core/fit/accumulate.hpp"
#include "core/inference/diagnostic_tolerances.hpp"

namespace fast_ols {
namespace {

using Role = Table::Role;

// What the auxiliary regressions need of each row. All are zero for one that was left out.
struct RowValues {
  Matrix residuals;  // times √w, over their root mean square, and after `lags` zeros
  Matrix fitted;     // in units of their spread, and about their mean if there is a constant
  Matrix roots;      // √w, over its root mean square; empty if it is 1 for every row
  // The place of each row's residual, where those of the rows in use have closed ranks.
  std::vector<Index> places;
  Index lags;

  double root(Index row) const { return roots.empty() ? 1 : roots(row); }
  double residual(Index row, Index lag = 0) const {
    return residuals(lags - lag + (places.empty() ? row : places[row]));
  }
};

// cell(row, column) as columns of a table.
template <class Cell>
class Derived : public ComputedColumns {
 public:
  Derived(Index rows, Index columns, double unit, Cell cell)
      : ComputedColumns(rows, columns), unit_(unit), cell_(cell) {}

  void read(Rows rows, Index first, const View& out) const override {
    for (Index j = 0; j < out.columns; ++j) {
      double* to = out.column(j);
      for (Index i = 0; i < rows.count; ++i) to[i] = cell_(rows[i], first + j);
    }
  }
  double stored_unit(Index) const override { return unit_; }

 private:
  double unit_;
  Cell cell_;
};

template <class Cell>
void add_derived(Table& table, const RowValues& values, Role role, Index columns, Cell cell,
                 double unit = kStoredDoubleUnit) {
  table.add_computed(role,
                     std::make_shared<Derived<Cell>>(values.fitted.rows, columns, unit, cell));
}

RowValues read_values(const FittedRows& rows, Index lags) {
  const Solution& solution = rows.solution();
  const Index n = rows.table().rows(), t = rows.target();
  const auto used = static_cast<double>(solution.tally.rows);
  const bool all_ones = !rows.table().weighted() && solution.tally.rows == n;
  RowValues values{Matrix(lags + n + 1, 1, Digits::float64),
                   Matrix(n, 1, Digits::float64),
                   all_ones ? Matrix() : Matrix(n, 1, Digits::float64),
                   {},
                   lags};
  std::fill_n(values.residuals.hi, lags, 0.0);
  values.residuals(lags + n) = 0;

  // With a constant in the model, the powers span the same columns about any origin, and those
  // about the mean are the least alike.
  Extended mean = rows.offset();
  const double total = solution.by_target(Solution::kTotalSquare, t);
  const double per_residual = rows.rss() > 0 ? std::sqrt(used / rows.rss()) : 0;
  const double per_fitted = total > 0 ? std::sqrt(solution.weight / total) : 0;
  const double per_root = std::sqrt(used / solution.weight);
  rows.read_all(1, [&](const ResidualPanel& part, const View& fitted) {
    fetch_share(part.upcoming, FittedRows::kHeight * sizeof(double), 0, 1, 1);
    part.reader.multiply_by(rows.coefficients(), fitted);
    multiply(fitted, Update::subtract, part.reader.leading().column_range(0, 1), view_of(mean));
    const Index first = part.rows.begin, count = part.rows.count;
    for (Index i = 0; i < count; ++i) {
      values.residuals(lags + first + i) = part.residuals[i] * per_residual;
      values.fitted(first + i) = fitted(i) * per_fitted;
    }
    for (Index i = 0; !all_ones && i < count; ++i) {
      values.roots(first + i) = part.roots[i] * per_root;
      if (part.roots[i] > 0) values.fitted(first + i) /= part.roots[i];
    }
  });
  if (solution.tally.rows == n) return values;
  values.places.resize(n);
  for (Index row = 0, next = 0; row < n; ++row) {
    values.places[row] = values.roots(row) > 0 ? next++ : n;
    values.residuals(lags + values.places[row]) = values.residuals(lags + row);
  }
  return values;
}

// Adds up the arrays that terms(i) gives for i in [0, count).
template <std::size_t Size, class Terms>
std::array<double, Size> sum_terms(Index count, Workers& workers, const Terms& terms) {
  using Sums = std::array<double, Size>;
  constexpr Index kStep = 1 << 13;
  const auto add = [](Sums& total, const Sums& part) {
    for (std::size_t k = 0; k < Size; ++k) total[k] += part[k];
  };
  const auto sum_task = [&](Index task, int) {
    Sums total{};
    for (Index i = task * kStep, end = std::min(count, i + kStep); i < end; ++i)
      add(total, terms(i));
    return total;
  };
  return reduce(workers, count_steps(count, kStep), sum_task, add);
}

TestValue durbin_watson(const FittedRows& rows, const RowValues& values) {
  const double* residuals = &values.residuals(values.lags);
  const auto [steps, squares] =
      sum_terms<2>(rows.solution().tally.rows, rows.workers(), [&](Index i) {
        return std::array{i ? square(residuals[i] - residuals[i - 1]) : 0, square(residuals[i])};
      });
  return {steps / squares};
}

// The residual of one observation, which has the variance σ² if the model is right.
double observed_residual(const RowValues& values, Index row, bool frequency) {
  const double root = frequency ? values.root(row) : 1;
  return root > 0 ? values.residual(row) / root : 0;
}

// How much a row counts among those residuals.
double copies(const RowValues& values, Index row, bool frequency) {
  return frequency ? square(values.root(row)) : values.root(row) > 0;
}

TestValue jarque_bera(const FittedRows& rows, const RowValues& values) {
  const bool frequency = rows.frequency();
  const auto moments_about = [&](double origin) {
    return sum_terms<5>(rows.table().rows(), rows.workers(), [&](Index row) {
      const double w = copies(values, row, frequency);
      const double e = observed_residual(values, row, frequency) - origin;
      return std::array{w, w * e, w * e * e, w * e * e * e, w * square(e * e)};
    });
  };
  const auto raw = moments_about(0);
  const auto [count, sum, second, third, fourth] = moments_about(raw[1] / raw[0]);
  const double variance = second / count;
  const double skewness = third / count / (variance * std::sqrt(variance));
  const double excess = fourth / count / square(variance) - 3;
  return {rows.statistics().n_obs() / 6 * (square(skewness) + square(excess) / 4), 2};
}

// The regression of one target on X and a range of the columns that follow it.
struct Auxiliary {
  double rss, total, rank;

  Auxiliary(const FittedRows& rows, const Moments& moments, Range added, Index target,
            bool intercept) {
    const Index p = rows.table().features();
    std::vector<Index> features(p + added.count);
    std::iota(features.begin(), features.begin() + p, Index{0});
    std::iota(features.begin() + p, features.end(), p + added.first);
    Model model;
    model.intercept = intercept;
    model.collinear = Collinear::drop;
    const Solution solution = solve(select_features(moments, features), model, rows.workers());
    rss = solution.by_target(Solution::kRss, target);
    total = solution.by_target(Solution::kTotalSquare, target);
    rank = static_cast<double>(solution.rank + intercept);
  }
};

Table with_features_of(const FittedRows& rows) {
  Table table;
  table.add_columns(rows.table(), Role::feature, 0, rows.table().features());
  return table;
}

Moments sum_rows(const FittedRows& rows, const Table& table) {
  return accumulate(table, table.all_rows(), {rows.missing(), Effort::automatic}, rows.workers());
}

void add_squares(Table& table, const FittedRows& rows, const RowValues& values) {
  add_derived(table, values, Role::target, 1,
              [&values, frequency = rows.frequency()](Index row, Index) {
                return square(observed_residual(values, row, frequency));
              });
}

// The columns are X, the fitted values' square and cube, and the lags. The targets are the
// residuals and, if asked for, their squares.
Moments sum_weighted(const FittedRows& rows, const RowValues& values, bool with_squares) {
  Table table = with_features_of(rows);
  add_derived(
      table, values, Role::feature, 2,
      [&](Index row, Index j) {
        const double fitted = values.fitted(row);
        return square(fitted) * (j ? fitted : 1);
      },
      kFittedPowersUnit);
  // The pass multiplies each row by √w, which the residuals hold already.
  const auto add_lags = [&](Role role, Index first, Index count) {
    if (values.roots.empty()) {
      // Each column starts one entry before the last.
      return table.add_matrix(
          role, {&values.residuals(values.lags - first), nullptr, table.rows(), count, -1});
    }
    add_derived(table, values, role, count, [&values, first](Index row, Index j) {
      return values.roots(row) > 0 ? values.residual(row, first + j) / values.roots(row) : 0;
    });
  };
  if (values.lags) add_lags(Role::feature, 1, values.lags);
  add_lags(Role::target, 0, 1);
  if (with_squares) add_squares(table, rows, values);
  if (!values.roots.empty())
    add_derived(table, values, Role::weight, 1,
                [&](Index row, Index) { return square(values.roots(row)); });
  return sum_rows(rows, table);
}

// X and the squared residuals, where analytic weights have made the rows count alike.
Moments sum_unweighted(const FittedRows& rows, const RowValues& values) {
  Table table = with_features_of(rows);
  add_squares(table, rows, values);
  add_derived(table, values, Role::weight, 1,
              [&](Index row, Index) { return copies(values, row, false); });
  return sum_rows(rows, table);
}

TestValue multiplier_test(const Auxiliary& fit, double n, double df) {
  if (df <= 0 || fit.rank >= n) return {};
  return {n * std::max(0.0, 1 - fit.rss / fit.total), df};
}

TestValue breusch_pagan(const FittedRows& rows, const Moments& moments) {
  const Index target = moments.targets - 1, column = moments.features + target;
  // Residuals that are all of one size differ only by their rounding.
  if (moments.centred_square(column) <=
      square(kCoefficientTolerance) * moments.uncentred_square(column))
    return {};
  const Auxiliary fit(rows, moments, {0, 0}, target, true);
  return multiplier_test(fit, rows.statistics().n_obs(), fit.rank - 1);
}

}  // namespace

ResidualTests test_residuals(FittedRows& rows, Index lags) {
  if (rows.is_close()) rows.sharpen();
  const RowValues values = read_values(rows, rows.frequency() ? 0 : lags);
  ResidualTests tests;
  if (rows.is_rounding(rows.rss())) return tests;
  const double n = rows.statistics().n_obs();
  tests.jarque_bera = jarque_bera(rows, values);
  if (!rows.frequency()) tests.durbin_watson = durbin_watson(rows, values);

  const bool one_pass = rows.frequency() || !rows.table().weighted();
  const Moments moments = sum_weighted(rows, values, one_pass);
  tests.breusch_pagan = breusch_pagan(rows, one_pass ? moments : sum_unweighted(rows, values));
  if (values.lags) {
    const Auxiliary plain(rows, moments, {0, 0}, 0, true),
        lagged(rows, moments, {2, lags}, 0, true);
    tests.breusch_godfrey = multiplier_test(lagged, n, lagged.rank - plain.rank);
  }
  const bool intercept = rows.solution().model.intercept;
  const Auxiliary plain(rows, moments, {0, 0}, 0, intercept),
      curved(rows, moments, {0, 2}, 0, intercept);
  const double added = curved.rank - plain.rank, left = n - curved.rank;
  if (added > 0 && left > 0)
    tests.reset = {std::max(0.0, plain.rss - curved.rss) / added / (curved.rss / left), added,
                   left};
  return tests;
}

}  // namespace fast_ols
