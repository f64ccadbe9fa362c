#include "core/penalties/sample.hpp"

#include <Eigen/Core>

#include "core/data/sparse_columns.hpp"
#include "core/data/wide_rows.hpp"
#include "core/fit/fit.hpp"
#include "core/penalties/active_set.hpp"
#include "core/penalties/ridge_path.hpp"
#include "core/penalties/wide.hpp"
#include "core/penalties/wide_columns.hpp"
#include "core/solve/rank.hpp"

namespace fast_ols {
namespace {

Coefficients select_on_moments(const Moments& moments, const Model& model, Penalties penalties,
                               Workers& workers) {
  const Moments system = penalised_system(moments, model.intercept, penalties);
  const Index k = system.targets;
  const Coefficients result(system.features + 1, std::ssize(penalties) * k, Digits::extended);
  workers.for_each(k, [&](Index t, int) {
    ActiveSet solver(system, t, model, workers);
    for (Index i = 0; i < std::ssize(penalties); ++i) {
      solver.solve(penalties[i]);
      store_slopes(system, t, solver.slopes(), result.column_range(i * k + t, 1));
    }
  });
  return result;
}

Coefficients ridges_on_rows(const Sample& sample, const Model& model, Penalties penalties,
                            Workers& workers) {
  const Index k = sample.moments.targets;
  const Coefficients result(sample.features() + 1, std::ssize(penalties) * k, Digits::extended);
  workers.for_each(std::ssize(penalties), [&](Index i, int) {
    const Model plain{model.intercept, penalties[i].ridge, model.collinear};
    store_solution(fit(*sample.table, sample.rows(), {}, plain, workers),
                   result.column_range(i * k, k));
  });
  return result;
}

double root_weight(const Moments& moments) {
  return times_two_to(std::sqrt(moments.weight().hi), moments.scaling.weight_exponent / 2);
}

bool varies(const Moments& system, Index j) {
  const double own = system.centred_square(j);
  return !is_void(own, rank_tolerance(system.stored_unit[j], system.uncentred_square(j), own));
}

// Each column's sum of squares in the data's units: zero if it does not vary.
std::vector<double> column_squares(const Sample& sample, bool intercept, Workers& workers) {
  std::vector<double> squares(sample.features());
  const auto unscaled = [](const Scaling& scaling, Index j, double value) {
    return times_two_to(value, 2 * scaling.exponent[j] + scaling.weight_exponent);
  };
  if (!sample.table) {
    const Moments system = penalised_system(sample.moments, intercept, {});
    for (Index j = 0; j < system.features; ++j) {
      if (varies(system, j)) squares[j] = unscaled(system.scaling, j, system.centred_square(j));
    }
    return squares;
  }
  constexpr Index kColumns = 64;
  WideRows data(*sample.table, sample.rows(), Missing::raise, intercept, 0, workers);
  const Eigen::Map<const Eigen::VectorXd> roots(data.roots().hi, data.roots().rows);
  workers.for_ranges(data.features(), kColumns, [&](Index first, Index count) {
    const Matrix block = data.make_block(count, Digits::float64);
    const View values = data.read(first, block);
    for (Index j = 0; j < count; ++j) {
      const Eigen::Map<const Eigen::VectorXd> column(values.column(j), values.rows);
      // Thin columns come without their mean taken out.
      const double of_mean = intercept ? square(column.dot(roots)) / data.weight().hi : 0;
      squares[first + j] = unscaled(data.scaling(), first + j, column.squaredNorm() - of_mean);
    }
  });
  return squares;
}

// Estimated from rows spread over the table.
double entries_in_a_row(const Table& table, Rows rows) {
  std::vector<Index> spread(std::min(rows.count, kMaxPanelRows));
  const Index count = std::ssize(spread);
  for (Index i = 0; i < count; ++i) spread[i] = rows[i * rows.count / count];
  auto mean = static_cast<double>(table.columns());
  Entries entries;
  for (const auto& [first, sparse] : table.sparse_features()) {
    if (!sparse->contrasts().empty()) continue;
    sparse->list({0, count, spread.data()}, entries);
    mean += static_cast<double>(entries.size()) / count - sparse->columns();
  }
  return mean;
}

}  // namespace

bool is_wide(const Table& table, Rows rows, bool has_lasso) {
  // A lasso on the rows takes about this many passes, each of which costs an entry what a cell
  // of XᵀX costs to form.
  constexpr Index kFewFeatures = 128, kFewSparseFeatures = 512, kPasses = 16;
  const Index p = table.features();
  if (p > std::max(rows.count, kFewFeatures)) return true;
  return has_lasso && p > kFewSparseFeatures &&
         static_cast<double>(p) * p > kPasses * entries_in_a_row(table, rows) * rows.count;
}

Sample sample_of(const Table& table, Rows rows, const Reading& reading, bool keep_rows,
                 Workers& workers) {
  if (!keep_rows) return {accumulate(table, rows, reading, workers)};
  const WideRows checked(table, rows, reading.missing, false, 0, workers);
  Sample sample{{}, table};
  for (Index i = 0; i < checked.rows().count; ++i) sample.usable.push_back(checked.rows()[i]);
  sample.moments = accumulate(table.with_features({}), sample.rows(),
                              {Missing::raise, Effort::extended}, workers);
  sample.moments.tally = checked.tally();
  return sample;
}

Coefficients solve_path(const Sample& sample, const Model& model, Penalties penalties,
                        Workers& workers) {
  const Index k = sample.moments.targets;
  const Coefficients result(sample.features() + 1, std::ssize(penalties) * k, Digits::extended);
  for (const bool selects : {false, true}) {
    std::vector<Penalty> own;
    std::vector<Index> places;
    for (Index i = 0; i < std::ssize(penalties); ++i) {
      if ((model.positive || penalties[i].lasso > 0) != selects) continue;
      own.push_back(penalties[i]);
      places.push_back(i);
    }
    if (own.empty()) continue;
    const Coefficients part =
        sample.table
            ? (selects ? select_on_rows : ridges_on_rows)(sample, model, own, workers)
            : (selects ? select_on_moments : ridge_path)(sample.moments, model, own, workers);
    if (own.size() == penalties.size()) return part;
    for (Index i = 0; i < std::ssize(own); ++i) {
      copy(result.column_range(places[i] * k, k), part.column_range(i * k, k));
    }
  }
  return result;
}

std::vector<double> root_mean_squares(const Sample& sample, const Coefficients& coefficients,
                                      Workers& workers) {
  const Moments& moments = sample.moments;
  const Index count = coefficients.columns, k = moments.targets;
  std::vector<double> result(count);
  if (sample.table) {
    const Matrix residuals =
        weighted_residuals(*sample.table, sample.rows(), coefficients, workers);
    for (Index c = 0; c < count; ++c) {
      const Eigen::Map<const Eigen::VectorXd> column(residuals.column(c), residuals.rows);
      result[c] = column.stableNorm() / root_weight(moments);
    }
    return result;
  }
  const Matrix slopes(moments.features, count, Digits::extended);
  for (Index c = 0; c < count; ++c) {
    load_slopes(moments, c % k, coefficients.column_range(c, 1), slopes.column_range(c, 1));
  }
  const std::vector<double> rss = centred_rss(moments, slopes);
  for (Index c = 0; c < count; ++c) {
    const Extended bias =
        mean_residual(moments, c % k, coefficients.column_range(c, 1), slopes.column_range(c, 1));
    result[c] = times_two_to(std::hypot(std::sqrt(rss[c] / moments.weight().hi), bias.hi),
                             moments.scaling.exponent[moments.features + c % k]);
  }
  return result;
}

double largest_lasso(const Sample& sample, const Model& model, Workers& workers) {
  double largest = 0;
  const auto search = [&](const Moments& system) {
    const Scaling& scaling = system.scaling;
    for (Index t = 0; t < system.targets; ++t) {
      const int exponent = scaling.exponent[system.features + t] + scaling.weight_exponent + 1;
      for (Index j = 0; j < system.features; ++j) {
        const double pull = model.positive ? system.xy()(j, t) : std::abs(system.xy()(j, t));
        if (!varies(system, j)) continue;
        largest = std::max(largest, times_two_to(pull, exponent + scaling.exponent[j]));
      }
    }
  };
  if (!sample.table) search(penalised_system(sample.moments, model.intercept, {}));
  for (Index t = 0; sample.table && t < sample.moments.targets; ++t) {
    search(leading_system(sample, t, model, workers));
  }
  return largest;
}

// The trace bounds the eigenvalues. The best ridge is near the noise's variance over a slope's
// square, which does not grow with the rows, so the lower end follows a typical column's variance.
std::pair<double, double> ridge_range(const Sample& sample, const Model& model, Workers& workers) {
  constexpr double kAboveTrace = 10, kBelowVariance = 1e-3;
  double trace = 0, logs = 0, count = 0;
  for (const double own : column_squares(sample, model.intercept, workers)) {
    if (own <= 0) continue;
    trace += own;
    logs += std::log(own);
    ++count;
  }
  const auto rows = static_cast<double>(sample.moments.tally.rows);
  if (count == 0) return {kAboveTrace, kBelowVariance};
  return {kAboveTrace * trace, kBelowVariance * std::exp(logs / count) / rows};
}

}  // namespace fast_ols
