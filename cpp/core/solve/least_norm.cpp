#include "core/solve/least_norm.hpp"

#include <limits>

#include "core/support/large_products.hpp"

namespace fast_ols {
namespace {

// One column for each dependent feature: the combination of features that rounds to nothing.
class NullSpace {
 public:
  NullSpace(const Moments& system, const Factorisation& factorisation,
            const std::vector<double>& tolerance, std::vector<Index> dependent, Workers& workers)
      : system_(system),
        factorisation_(factorisation),
        tolerance_(tolerance),
        dependent_(std::move(dependent)),
        vectors_(Matrix::copy_of(factorisation.residual_combinations(dependent_, workers),
                                 Digits::extended)),
        images_(vectors_.rows, size(), Digits::extended) {
    workers.for_each(size(), [&](Index d, int) { remove_leaks(d, workers); });
    multiply(images_, Update::assign, system.xx(), vectors_, workers);
  }

  Index size() const { return vectors_.columns; }
  const Matrix& vectors() const { return vectors_; }

  // How far the fitted values move for a unit step along vector d, rounding of the slopes included.
  double cost(Index d) const {
    double sum = std::sqrt(std::abs(dot(vectors_, d, images_, d).hi));
    for (Index i = 0; i < vectors_.rows; ++i) sum += kRoundoff * term(i, d);
    return sum;
  }

  // Whether the combination is a constant other than zero.
  bool involves_constant(Index d) const {
    Extended mean{};
    double uncertainty = 0;
    for (Index i = 0; i < vectors_.rows; ++i) {
      if (vectors_(i, d) == 0) continue;
      mean = mean + vectors_.get(i, d) * system_.mean(i);
      uncertainty += std::sqrt(system_.uncentred_square(i) / system_.centred_square(i));
    }
    const double slack = allowance(d) * std::sqrt(factorisation_.inverse_norm());
    return std::abs(mean.hi) * std::sqrt(system_.weight().hi) > slack * uncertainty;
  }

 private:
  double term(Index i, Index d) const {
    return vectors_(i, d) == 0 ? 0
                               : std::abs(vectors_(i, d)) * std::sqrt(system_.centred_square(i));
  }

  double allowance(Index d) const {
    return combined_tolerance(vectors_.column_range(d, 1), tolerance_);
  }

  // Rounding leaks unrelated columns into a null vector. If one is in far smaller units, its entry
  // is huge, and the least norm would trade the fit away to shrink that slope.
  void remove_leaks(Index d, Workers& workers) {
    const double certain = allowance(d);
    const double possible = certain * std::sqrt(factorisation_.inverse_norm());
    std::vector<Index> support;
    bool doubtful = false;
    for (Index i = 0; i < dependent_[d]; ++i) {
      if (term(i, d) > possible) support.push_back(i);
      doubtful |= term(i, d) > certain && term(i, d) <= possible;
    }
    // Correlated columns enlarge each other's leaks, which then cancel, so these can only go
    // together.
    if (doubtful && refit(d, support, workers)) return;
    double largest = 0;
    for (Index i = 0; i < dependent_[d]; ++i) largest = std::max(largest, term(i, d));
    for (Index i = 0; i < dependent_[d]; ++i) {
      if (term(i, d) <= certain && term(i, d) < largest) vectors_.set(i, d, {});
    }
  }

  // Takes the combination of these columns alone, if they explain the dependent one.
  bool refit(Index d, std::vector<Index> columns, Workers& workers) {
    columns.push_back(dependent_[d]);
    const Index count = std::ssize(columns);
    std::vector<double> tolerance;
    for (Index i : columns) tolerance.push_back(tolerance_[i]);
    const Factorisation part(principal_part(system_.xx(), columns), tolerance, count, workers);
    if (!part.is_dependent(count - 1)) return false;
    const Matrix combination = part.residual_combinations({count - 1}, workers);
    fill_zero(vectors_.column_range(d, 1));
    for (Index i = 0; i < count; ++i) vectors_.set(columns[i], d, combination.get(i));
    return true;
  }

  const Moments& system_;
  const Factorisation& factorisation_;
  const std::vector<double>& tolerance_;
  std::vector<Index> dependent_;
  Matrix vectors_;
  Matrix images_;  // XᵀX times each
};

// The steps along each null vector that take the most off the slopes' norm in the data's own units.
Matrix shortening_steps(const NullSpace& null, const Solution& solution, Workers& workers) {
  const Index p = solution.features(), k = solution.targets(), size = null.size();
  const std::vector<int>& exponent = solution.scaling.exponent;
  const Matrix rows(size, p, Digits::extended);  // the vectors in own units, each scaled to about 1
  std::vector<int> shift(size, std::numeric_limits<int>::min());
  for (Index d = 0; d < size; ++d) {
    for (Index i = 0; i < p; ++i) {
      const double entry = null.vectors()(i, d);
      if (entry != 0) shift[d] = std::max(shift[d], std::ilogb(entry) - exponent[i]);
    }
    for (Index i = 0; i < p; ++i) {
      rows.set(d, i, times_two_to(null.vectors().get(i, d), -exponent[i] - shift[d]));
    }
  }
  const Matrix slopes = Matrix::zeros(p, k, Digits::extended);
  for (Index i = 0; i < p; ++i) {
    if (solution.status[i] != Status::undetermined) continue;
    for (Index t = 0; t < k; ++t)
      slopes.set(i, t, times_two_to(solution.coef.get(i, t), -exponent[i]));
  }

  const Matrix gram(size, size, Digits::extended);
  workers.for_ranges(size, 16, [&](Index first, Index count) {
    multiply_transposed(gram.column_range(first, count), Update::assign, rows,
                        rows.row_range(first, count));
  });
  std::vector<double> tolerance(size);
  for (Index d = 0; d < size; ++d) tolerance[d] = kRoundoff * 8 * std::sqrt(gram(d, d));
  const Matrix steps = product(rows, slopes);
  Ldlt(gram, RankRule(tolerance, size), workers).solve(steps);
  for (Index t = 0; t < k; ++t) {
    for (Index d = 0; d < size; ++d) steps.set(d, t, times_two_to(steps.get(d, t), -shift[d]));
  }
  return steps;
}

}  // namespace

void take_least_norm(Solution& solution, const Moments& system, const Factorisation& factorisation,
                     const std::vector<double>& tolerance, Workers& workers) {
  const Index p = system.features;
  std::vector<Index> dependent;
  for (Index j = 0; j < p; ++j) {
    if (solution.status[j] == Status::dependent) dependent.push_back(j);
  }
  if (dependent.empty()) return;
  const NullSpace null(system, factorisation, tolerance, std::move(dependent), workers);
  std::vector<double> cost(null.size());
  workers.for_each(null.size(), [&](Index d, int) { cost[d] = null.cost(d); });
  for (Index d = 0; d < null.size(); ++d) {
    if (solution.model.intercept && null.involves_constant(d))
      solution.intercept_determined = false;
    for (Index i = 0; i < p; ++i) {
      const bool shared = null.vectors()(i, d) != 0 && is_independent(solution.status[i]);
      if (shared) solution.status[i] = Status::undetermined;
    }
  }

  // When a dependence joins columns of very different units, no float64 slopes of least norm give
  // the fitted values. The fit comes first: such a step is not taken. A step may cost half of the
  // digits that the columns are stored with, or a hundred times what their rounding costs anyway,
  // while that leaves a third of the digits.
  const double unit = *std::max_element(system.stored_unit.begin(), system.stored_unit.begin() + p);
  const Matrix steps = shortening_steps(null, solution, workers);
  for (Index t = 0; t < system.targets; ++t) {
    const double size = std::sqrt(std::max(0.0, system.centred_square(p + t)));
    double anyway = 0;
    for (Index i = 0; i < p; ++i) anyway += std::abs(solution.coef(i, t)) * tolerance[i];
    const double affordable =
        std::sqrt(unit) * size + std::min(100 * anyway, std::cbrt(unit) * size);
    for (Index d = 0; d < null.size(); ++d) {
      if (std::abs(steps(d, t)) * cost[d] <= affordable) continue;
      steps.set(d, t, {});
      solution.least_norm = false;
    }
  }
  multiply(solution.coef, Update::subtract, null.vectors(), steps);
}

}  // namespace fast_ols
