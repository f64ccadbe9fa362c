#include "core/inference/estimable.hpp"

#include "core/fit/fit.hpp"
#include "core/inference/basis.hpp"
#include "core/inference/model_rows.hpp"
#include "core/inference/predict.hpp"
#include "core/inference/robust_tolerances.hpp"
#include "core/support/large_products.hpp"

namespace fast_ols {
namespace {

bool is_dependent(Status status) { return status == Status::dependent || status == Status::vacant; }

// Between 1 and 2 in size, so that no dependence is left out by chance.
Matrix random_factors(Index count) {
  const Matrix factors = random_start(count, 1);
  for (Index j = 0; j < count; ++j) factors(j) += std::copysign(1.0, factors(j));
  return factors;
}

}  // namespace

Matrix find_dependence(const Solution& solution, Workers& workers,
                       const std::vector<double>& least_sizes) {
  const Index p = solution.features();
  if (solution.through_rows || solution.gram.rows != p ||
      std::ranges::none_of(solution.status, is_dependent))
    return {};
  const Matrix result = Matrix::zeros(1 + p, 2, Digits::extended), factors = random_factors(p);
  const View vector = result.block(1, 0, p, 1), sizes = result.block(1, 1, p, 1);
  for (Index j = 0; j < p; ++j) {
    sizes(j) = std::sqrt(std::max(0.0, solution.gram(j, j)) / solution.weight);
    if (!least_sizes.empty()) sizes(j) = std::max(sizes(j), least_sizes[j]);
    if (solution.status[j] == Status::dependent) vector(j) = factors(j) / sizes(j);
  }
  // Takes off the regression on the independent columns. A second step makes up for float64.
  const Basis basis(solution, workers);
  const Operand map = basis.to_unit().row_range(1, p);
  const Matrix image(p, 1, Digits::extended), unit(basis.size(), 1, Digits::extended);
  for (int step = 0; step < 2; ++step) {
    multiply(image, Update::assign, solution.gram, vector, workers);
    multiply(unit, Update::assign, map.transpose(), image, workers);
    multiply(vector, Update::subtract, map, unit, workers);
  }
  multiply(image, Update::assign, solution.gram, vector, workers);
  // No fitted row of the usual weight is further from the dependence than all of them together.
  const double rows = static_cast<double>(solution.tally.rows);
  double left = std::abs(dot(vector, 0, image, 0).hi), terms = 0;
  for (Index j = 0; j < p; ++j) {
    terms += std::abs(vector(j)) * sizes(j);
    if (solution.status[j] != Status::vacant) continue;
    // A column of zeros has no unit, and any other value in it counts.
    constexpr double kSmallestValue = 1e-30;
    const double centre = std::abs(solution.scaling.centre[j]);
    vector.set(j, 0, extended(factors(j) / std::max({centre, sizes(j), kSmallestValue})));
    left += square(vector(j)) * solution.gram(j, j);
  }
  result.set(0, 0, -product(solution.mean_remainders, vector).get(0));
  result(0, 1) = 2 * std::sqrt(left * rows / solution.weight) +
                 std::max(kDependenceTolerance, kExtendedNoise * solution.inverse_norm) * terms;
  return result;
}

Matrix find_dependence(const Table& table, const Solution& solution, Missing missing,
                       Workers& workers) {
  // Of any slopes, the fit of their own predictions finds the part that the rows determine.
  const Index p = solution.features();
  Solution probe = solution;
  probe.coef = Matrix::copy_of(random_factors(p), Digits::extended);
  probe.by_target = Matrix::zeros(Solution::kTargetRows, 1, Digits::extended);
  probe.scaling.centre.resize(p + 1);
  probe.scaling.exponent.resize(p + 1);
  probe.scaling.centre[p] = probe.scaling.exponent[p] = 0;
  Table features;
  features.add_columns(table, Table::Role::feature, 0, p);
  std::vector<Index> all(p);
  for (Index j = 0; j < p; ++j) all[j] = j;
  const std::vector<double> largest =
      largest_values(table, table.all_rows(), all, 0, true, workers);
  const Matrix result = Matrix::zeros(1 + p, 2, Digits::extended);
  for (Index j = 0; j < p; ++j) {
    result(1 + j, 1) = times_two_to(largest[j], -solution.scaling.exponent[j]);
    if (largest[j] > 0) probe.coef(j) /= result(1 + j, 1);
  }
  const Matrix target(table.rows(), 1, Digits::float64);
  predict(features, probe, Missing::drop, target, workers);
  const std::vector<std::uint8_t> usable = usable_rows(table, table.all_rows(), missing, workers);
  for (Index i = 0; i < target.rows; ++i) target(i) = usable[i] ? target(i) : kNan;
  features.add_matrix(Table::Role::target, target);
  const Solution part = fit(features, features.all_rows(), {Missing::drop, Effort::extended},
                            {solution.model.intercept, 0, Collinear::drop}, workers);
  Extended constant = extended(-part.intercept(0));
  double terms = 0;
  for (Index j = 0; j < p; ++j) {
    const Extended slope =
        times_two_to(part.coef.get(j), part.scaling.exponent[p] - part.scaling.exponent[j] +
                                           solution.scaling.exponent[j]);
    result.set(1 + j, 0, probe.coef.get(j) - slope);
    constant = constant - slope * extended(solution.scaling.centre[j]);
    terms += (std::abs(probe.coef(j)) + std::abs(slope.hi)) * result(1 + j, 1);
  }
  result.set(0, 0, constant);
  result(0, 1) =
      kDependenceTolerance * terms +
      2 * times_two_to(std::sqrt(part.by_target(Solution::kRss, 0)), part.scaling.exponent[p]);
  return result;
}

std::vector<std::uint8_t> undetermined_rows(const Table& table, const Solution& solution,
                                            const View& dependence, const double* offsets,
                                            Workers& workers) {
  const Index p = solution.features();
  const Split split = split_for(table, solution);
  const Matrix combination = split.lift(dependence.column_range(0, 1), solution.scaling);
  // What each term may be off by: a share of its size here, and the rounding of its stored value.
  const Matrix shares = Matrix::zeros(1 + p, 1, Digits::extended);
  double allowed = dependence(0, 1);
  for (Index j = 0; j < p; ++j) {
    const double rounding = 4 * table.stored_unit(j), factor = std::abs(dependence(1 + j, 0));
    shares(1 + j) = factor * (kDependenceTolerance + rounding);
    allowed += factor * rounding * std::abs(solution.scaling.centre[j]);
  }
  const Matrix slack = split.lift(shares, Scaling(p));
  const Index height =
      std::min(panel_rows_for(split.leading()), round_up(table.rows() + 1, kRowMultiple));
  std::vector<std::uint8_t> marks(table.rows());
  workers.for_ranges(table.rows(), 32 * height, [&](Index first, Index count) {
    ModelRows reader(table, split, solution, {0, 0}, height, solution.row_digits(), Missing::raise);
    const Matrix gaps(height, 1, solution.row_digits());
    for (Index done = 0; done < count; done += height) {
      const Rows rows = Rows{first, count}.part(done, height);
      reader.read(rows);
      reader.multiply_by(combination, gaps.row_range(0, reader.leading().rows));
      for (Index i = 0; i < rows.count; ++i) {
        if (offsets) gaps(i) += offsets[rows[i]];
        if (!(std::abs(gaps(i)) > allowed)) continue;
        double own = allowed;
        for (Index j = 1; j < split.leading(); ++j)
          own += slack(j) * std::abs(reader.leading()(i, j));
        for (std::size_t r = 0; r < split.runs.size(); ++r) {
          const Entries& entries = reader.entries()[r];
          for (Index e = entries.begin(i); e < entries.end(i); ++e) {
            own += std::abs(slack(split.leading() + split.runs[r].first_slot + entries.slots[e]) *
                            entries.value(e));
          }
        }
        marks[rows[i]] = std::abs(gaps(i)) > own;
      }
    }
  });
  return marks;
}

}  // namespace fast_ols
