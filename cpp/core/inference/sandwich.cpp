#include "core/inference/sandwich.hpp"

#include "core/inference/robust_tolerances.hpp"
#include "core/inference/statistics.hpp"
#include "core/solve/judge.hpp"
#include "core/support/large_products.hpp"

namespace fast_ols {
namespace {

// One target's terms added up, and the diagonal that their rounding is proportional to.
struct Combined {
  Matrix meat;
  std::vector<double> sizes;
  double noise = 0;
};

Combined combine(const std::vector<Term>& terms, Index t, Workers& workers) {
  const Index size = terms[0].meat->products[t].rows;
  Combined sum{Matrix(size, size, Digits::extended), std::vector<double>(size)};
  for (const Term& term : terms) {
    const Matrix& products = term.meat->products[t];
    Extended factor = extended(term.factor);
    workers.for_ranges(size, 64, [&](Index first, Index count) {
      for (Index j = first; j < first + count; ++j) {
        multiply(sum.meat.block(0, j, j + 1, 1),
                 &term == terms.data() ? Update::assign : Update::add,
                 products.block(0, j, j + 1, 1), view_of(factor));
        sum.sizes[j] += std::abs(term.factor * products(j, j));
      }
    });
    sum.noise = std::max(sum.noise, term.meat->noise);
  }
  mirror(sum.meat, Part::upper, workers);
  return sum;
}

// The map is triangular if every column has a place in the basis.
Operand with_shape(const Matrix& map) {
  return {map, map.rows == map.columns ? Part::upper : Part::whole};
}

// Σ weights(i)·map(i, a)², for each column a
std::vector<double> column_squares(const View& map, const std::vector<double>& weights) {
  std::vector<double> squares(map.columns);
  for (Index a = 0; a < map.columns; ++a) {
    const double* column = map.column(a);
    for (Index i = 0; i < map.rows; ++i) squares[a] += weights[i] * square(column[i]);
  }
  return squares;
}

// The variances of the listed parameters from the meat as it was summed, in double-double.
void refine_variances(const Basis& basis, const View& meat, bool in_basis,
                      const std::vector<Index>& listed, const View& variances, Workers& workers) {
  const Index count = std::ssize(listed);
  Matrix directions(basis.size(), count, Digits::extended);
  for (Index c = 0; c < count; ++c) {
    copy_transposed(directions.column_range(c, 1), basis.parameters().row_range(listed[c], 1));
  }
  if (!in_basis) {
    const Matrix raw(meat.rows, count, Digits::extended);
    multiply(raw, Update::assign, with_shape(basis.to_unit()), directions, workers);
    directions = raw;
  }
  const Matrix images(meat.rows, count, Digits::extended);
  multiply(images, Update::assign, meat, directions, workers);
  for (Index c = 0; c < count; ++c) variances(listed[c]) = dot(directions, c, images, c).hi;
}

}  // namespace

std::pair<Sandwich, bool> make_sandwich(const Solution& solution, const Basis& basis,
                                        const std::vector<Term>& terms, const View& scores_total,
                                        bool adds_rows, Workers& workers) {
  const Index rank = basis.size(), k = solution.targets();
  const Matrix& root = basis.parameters();
  const bool in_basis = terms[0].meat->in_basis;
  const Digits digits = digits_of(root);
  const std::vector<double> unit_variances = row_squares(root);
  const std::vector<double>& lone = terms[0].meat->lone_rows;
  const View lone_rows{const_cast<double*>(lone.data()), nullptr, rank,
                       rank ? std::ssize(lone) / rank : 0, rank};
  Sandwich sandwich{{},
                    Matrix(rank, k, Digits::float64),
                    Matrix::zeros(root.rows, k, Digits::float64),
                    Matrix::copy_of(lone_rows, Digits::float64)};
  // Float32 products have a promise of their own.
  const double allowed =
      solution.noise >= kSingleRoundoff ? kMixedVarianceTolerance : kRssTolerance;
  bool shows_rounding = false;

  for (Index t = 0; t < k; ++t) {
    const Combined sum = combine(terms, t, workers);
    const Matrix half(root.rows, rank, digits);
    Matrix meat = sum.meat;
    if (!in_basis) {
      multiply(half, Update::assign, sum.meat, with_shape(basis.to_unit()), workers);
      meat = Matrix(rank, rank, digits);
      multiply(meat, Update::assign, with_shape(basis.to_unit()).transpose(), half, workers,
               Part::upper);
      mirror(meat, Part::upper, workers);
    }
    sandwich.meat.push_back(meat);
    multiply(half, Update::assign, with_shape(root), meat, workers);

    // Errors of the sums may add up, as those of XᵀX do. Those of these products are random.
    const double summing = sum.noise * std::max(1.0, error_growth(sum.meat, workers));
    const double multiplying =
        digits == Digits::extended ? kExtendedNoise : kLeastSumRoundoffs * kRoundoff;
    const std::vector<double> sizes =
        in_basis ? sum.sizes : column_squares(basis.to_unit(), sum.sizes);
    const View variances = sandwich.variances.column_range(t, 1);
    std::vector<double> exposures(root.rows);
    std::vector<Extended> exact(digits == Digits::extended ? root.rows : 0);
    double largest = 0;
    for (Index a = 0; a < rank; ++a) {
      sandwich.rounding(a, t) = std::sqrt((summing + multiplying) * sizes[a]);
      largest = std::max(largest, std::abs(meat(a, a)));
      for (Index j = 0; j < root.rows; ++j) {
        variances(j) += half(j, a) * root(j, a);
        exposures[j] += square(root(j, a)) * sizes[a];
      }
      for (Index j = 0; j < std::ssize(exact); ++j)
        exact[j] = exact[j] + half.get(j, a) * root.get(j, a);
    }
    for (Index j = 0; j < std::ssize(exact); ++j) variances(j) = exact[j].hi;

    // The fit's own error leaks from each row into the others' residuals. It enters a variance in
    // first order only where scores are added before they are squared.
    double leak = largest * square(solution.noise * solution.inverse_norm);
    if (scores_total.rows) {
      Matrix error = Matrix::copy_of(scores_total.column_range(t, 1), Digits::extended);
      if (!in_basis) {
        const Matrix raw = std::exchange(error, Matrix(rank, 1, Digits::extended));
        multiply(error, Update::assign, Operand(basis.to_unit()).transpose(), raw, workers);
      }
      leak += dot(error, 0, error, 0).hi;
    }
    std::vector<Index> doubtful;
    for (Index j = 0; j < root.rows; ++j) {
      if (multiplying * exposures[j] > kRssTolerance * std::abs(variances(j)))
        doubtful.push_back(j);
    }
    if (digits == Digits::float64 && !doubtful.empty()) {
      refine_variances(basis, sum.meat, in_basis, doubtful, variances, workers);
    }
    const double sigma_square =
        solution.by_target(Solution::kRss, t) / static_cast<double>(solution.tally.rows);
    // A direction that is small, but too large to be rounding, must not pass for void in a test.
    for (Index a = 0; adds_rows && a < rank; ++a) {
      shows_rounding |= meat(a, a) < kSmallVariance * sigma_square &&
                        meat(a, a) > square(kSmallVariance) * sigma_square +
                                         kTestClearance * (leak + square(sandwich.rounding(a, t)));
    }
    // Effects that are nested in the clusters leave the intercept no variance, and it is not shown.
    for (Index j = solution.absorbed > 0; j < root.rows && !is_exact_fit(solution, t); ++j) {
      const double variance = std::abs(variances(j));
      shows_rounding |=
          leak * unit_variances[j] > (adds_rows ? square(allowed) : allowed) * variance ||
          summing * exposures[j] > allowed * variance ||
          variance < kSmallVariance * sigma_square * unit_variances[j];
    }
  }
  return {std::move(sandwich), shows_rounding};
}

bool is_void(const Sandwich& sandwich, const Variances& v, double sigma_square, bool exact_fit) {
  if (exact_fit) return false;
  const double share = std::max(kLoneShare, v.rounding) * v.unit;
  if (v.lone > (sandwich.divides_by_room ? share : v.unit - share)) return true;
  // What the variance would be if nothing cancelled, and if lone rows had the usual noise.
  double reference = 2 * v.lone > v.unit ? sigma_square * v.lone : 0;
  if (sandwich.is_clustered && sandwich.row_meat.empty()) reference = sigma_square * v.unit;
  // Rows whose own noise is that of rounding are truly quiet.
  if (v.rows > square(kVoidVariance) * sigma_square * v.unit) reference += v.rows;
  return std::abs(v.robust) < std::max(kVoidVariance, v.rounding) * reference;
}

}  // namespace fast_ols
