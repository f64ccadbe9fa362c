#include "core/inference/condition.hpp"

#include "core/inference/gram_factor.hpp"
#include "core/support/large_products.hpp"

namespace fast_ols {
namespace {

// A symmetric tridiagonal matrix, as Lanczos's method builds it.
struct Tridiagonal {
  std::vector<double> diagonal, beside{0};

  // By bisection: a number is above all the eigenvalues if every pivot of T less it is negative.
  double largest_eigenvalue() const {
    double low = *std::max_element(diagonal.begin(), diagonal.end());
    double high = low + 2 * *std::max_element(beside.begin(), beside.end());
    for (int step = 0; step < std::numeric_limits<double>::digits && low < high; ++step) {
      const double middle = (low + high) / 2;
      double pivot = -1;
      for (std::size_t i = 0; i < diagonal.size() && pivot < 0; ++i)
        pivot = diagonal[i] - middle - beside[i] * (beside[i] / pivot);
      (pivot < 0 ? high : low) = middle;
    }
    return high;
  }
};

// Of the symmetric operator apply(out, x), until eight more steps add less than this share.
template <class Apply>
double largest_eigenvalue(Index size, double share, Workers& workers, const Apply& apply) {
  constexpr Index kMostSteps = 256, kStepsPerCheck = 8;
  Matrix next = random_start(size, 1), current = Matrix::zeros(size, 1, Digits::float64);
  Matrix previous(size, 1, Digits::float64);
  Tridiagonal matrix;
  double norm = std::sqrt(dot(next, 0, next, 0).hi), largest = 0;
  for (Index step = 1;; ++step) {
    workers.checkpoint();
    for (Index i = 0; i < size; ++i) previous(i) = next(i) / norm;
    std::swap(previous, current);
    apply(next, current);
    const double along = dot(next, 0, current, 0).hi;
    matrix.diagonal.push_back(along);
    for (Index i = 0; i < size; ++i)
      next(i) -= along * current(i) + matrix.beside.back() * previous(i);
    norm = std::sqrt(dot(next, 0, next, 0).hi);
    const bool exhausted = !(norm > kRoundoff * along) || step == std::min(kMostSteps, size + 1);
    if (exhausted || step % kStepsPerCheck == 0) {
      const double before = std::exchange(largest, matrix.largest_eigenvalue());
      if (exhausted || largest - before <= share * largest) return largest;
    }
    matrix.beside.push_back(norm);
  }
}

void scale_rows(const View& out, const View& x, const std::vector<double>& factors) {
  for (Index i = 0; i < x.rows; ++i) out(i) = x(i) * factors[i];
}

// Of S·gram·S, where S has these factors on its diagonal.
double scaled_norm(const View& gram, const std::vector<double>& factors, double share,
                   Workers& workers) {
  const Matrix scaled(gram.rows, 1, Digits::float64);
  return largest_eigenvalue(gram.rows, share, workers, [&](const View& out, const View& x) {
    scale_rows(scaled, x, factors);
    multiply(out, Update::assign, gram, scaled, workers);
    scale_rows(out, out, factors);
  });
}

// XᵀX and X·Xᵀ have the same largest eigenvalue, so both routes give the same number.
double condition_with_ridge(const Solution& solution, Workers& workers) {
  constexpr double kShare = 1e-13;
  const Index size = solution.gram.rows;
  const std::vector<Index> kept = independent_features(solution);
  std::vector<double> factors(size);
  for (Index i = 0; i < size; ++i) {
    const Index j = solution.through_rows ? 0 : size == solution.features() ? i : kept[i];
    const int exponent = solution.scaling.exponent[j] + solution.scaling.weight_exponent / 2;
    factors[i] = times_two_to(1 / std::sqrt(solution.model.ridge), exponent);
  }
  // The factors are applied relative to the largest row, so that nothing overflows.
  double largest = 0;
  for (Index i = 0; i < size; ++i)
    largest = std::max(largest, factors[i] * std::sqrt(solution.gram(i, i)));
  if (!std::isfinite(largest)) return largest;
  for (double& factor : factors) factor /= largest;
  return largest * std::sqrt(scaled_norm(solution.gram, factors, kShare, workers));
}

}  // namespace

double condition_number(const Solution& solution, Workers& workers, double n_obs) {
  constexpr double kShare = 1e-3;
  if (solution.rank == 0) return 1;
  const double parameters = static_cast<double>(solution.features() + solution.model.intercept);
  if (solution.model.ridge > 0 &&
      (solution.through_rows ||
       std::max(n_obs, static_cast<double>(solution.tally.rows)) < parameters)) {
    return std::max(1.0, condition_with_ridge(solution, workers));
  }
  const GramFactor factor(solution, workers);
  const Index size = factor.gram().rows;
  std::vector<double> norms(size, 1), inverse_norms(size, 1);
  for (Index i = 0; !solution.through_rows && i < size; ++i) {
    norms[i] = std::sqrt(factor.gram()(i, i));
    inverse_norms[i] = 1 / norms[i];
  }
  const double inverse =
      largest_eigenvalue(size, kShare, workers, [&](const View& out, const View& x) {
        scale_rows(out, x, norms);
        factor.solve(out);
        scale_rows(out, out, norms);
      });
  return std::max(1.0,
                  std::sqrt(scaled_norm(factor.gram(), inverse_norms, kShare, workers) * inverse));
}

}  // namespace fast_ols
