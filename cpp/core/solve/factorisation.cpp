#include "core/solve/factorisation.hpp"

#include <numeric>

#include "core/solve/small_inverse.hpp"
#include "core/support/large_products.hpp"

namespace fast_ols {
namespace {

// Of each column of x, with its entries weighted by the norms of X's columns.
std::vector<double> scaled_norms(const View& x, const View& gram) {
  std::vector<double> norms(x.columns);
  for (Index i = 0; i < x.rows; ++i) {
    for (Index t = 0; t < x.columns; ++t) norms[t] += square(x(i, t)) * std::abs(gram(i, i));
  }
  for (double& norm : norms) norm = std::sqrt(norm);
  return norms;
}

// Whether refinement converges quickly even if all the roundings of a factor, and of the float64
// sums that it came from, add up.
bool surely_refines(Index size, double inverse_norm) {
  return kMostFactorRoundoffs * kRoundoff * static_cast<double>(size) * inverse_norm <=
         kSlowestRefinement;
}

void subtract_product(const View& result, const View& gram, const View& x, Workers* workers) {
  if (gram.rows <= kLargestForEigen) return multiply(result, Update::subtract, gram, x);
  Workers alone(1);
  multiply(result, Update::subtract, gram, x, workers ? *workers : alone);
}

}  // namespace

Factorisation::Factorisation(Matrix gram, const std::vector<double>& tolerance, Index most_rank,
                             Workers& workers, FactorHints hints)
    : gram_(std::move(gram)) {
  const Index size = gram_.rows;
  Index surplus = -most_rank;
  for (Index j = 0; j < size; ++j) surplus += !is_void(gram_(j, j), tolerance[j]);
  if (size <= kLargestForEigen) {
    if (surplus <= 0 && try_small(tolerance)) return;
  } else if (!are_too_many(surplus, size)) {
    if (hints.earlier.cholesky && try_large(tolerance, most_rank, hints, workers)) return;
    hints.earlier = {};
    if (try_large(tolerance, most_rank, hints, workers)) return;
  }
  inverse_ = {};
  factor_ = {};
  ldlt_.emplace(gram_, RankRule(tolerance, most_rank), workers);
  inverse_norm_ = estimate_inverse_norm(gram_.hi, gram_.stride + 1);
}

bool Factorisation::is_dependent(Index j) const {
  if (ldlt_) return ldlt_->is_dependent(j);
  return factor_.cholesky ? factor_.cholesky->is_skipped(j) : inverse_(j, j) == 0;
}

bool Factorisation::try_small(const std::vector<double>& tolerance) {
  inverse_ = invert_with_eigen(gram_, tolerance);
  if (inverse_.empty()) return false;
  inverse_norm_ = inverse_norm(gram_.hi, gram_.stride + 1);
  return inverse_norm_ <= kFloat64InverseNorm &&
         inverse_norm_ < safe_inverse_norm(gram_, tolerance);
}

bool Factorisation::try_large(const std::vector<double>& tolerance, Index most_rank,
                              const FactorHints& hints, Workers& workers) {
  const Index size = gram_.rows;
  const double safe = safe_inverse_norm(gram_, tolerance);
  std::vector<bool> voids(size);
  for (Index j = 0; j < size; ++j) voids[j] = is_void(gram_(j, j), tolerance[j]);

  factor_ = hints.earlier;
  if (factor_.cholesky) {
    if (!surely_refines(size, factor_.inverse_norm)) return false;
    for (Index j = 0; j < size; ++j) {
      if (voids[j] && !is_dependent(j)) return false;
    }
  } else {
    const double limit = std::min(std::max(safe, kFloat64RowsInverseNorm), hints.limit);
    factor_.cholesky = std::make_shared<Cholesky>(gram_, voids, limit, workers);
    factor_.inverse_norm = estimate_inverse_norm(gram_.hi, gram_.stride + 1);
  }
  inverse_norm_ = factor_.inverse_norm;

  std::vector<Index> doubtful;
  Index rank = 0;
  for (Index j = 0; j < size; ++j) {
    rank += !is_dependent(j);
    if (is_dependent(j) && !voids[j]) doubtful.push_back(j);
  }
  const bool independent = rank <= most_rank && inverse_norm_ < safe;
  if (!hints.provisional) {
    return independent && !are_too_many(std::ssize(doubtful), size) && refines_quickly(workers) &&
           are_dependent(doubtful, tolerance, workers);
  }
  if (!independent || !refines_quickly(workers)) {
    // Coarse sums of such a matrix would not repay the work in double-double.
    if (inverse_norm_ < kUselessInverseNorm) return false;
    doubtful.resize(size);
    std::iota(doubtful.begin(), doubtful.end(), 0);
  }
  undecided_ = std::move(doubtful);
  return true;
}

// Follows an error in the weakest directions through two steps.
bool Factorisation::refines_quickly(Workers& workers) const {
  if (surely_refines(gram_.rows, inverse_norm_)) return true;
  if (inverse_norm_ > kRefinedInverseNorm) return false;
  const Matrix step = random_start(gram_.rows, 2);
  for (Index j = 0; j < gram_.rows; ++j) {
    for (Index t = 0; t < step.columns; ++t) step(j, t) *= std::sqrt(std::abs(gram_(j, j)));
  }
  const Matrix residual = Matrix::copy_of(step, Digits::extended);
  solve_once(step, residual, nullptr);
  for (int round = 0; round < 2; ++round) {
    const std::vector<double> before = scaled_norms(step, gram_);
    subtract_product(residual, gram_, step, &workers);
    solve_once(step, residual, nullptr);
    const std::vector<double> after = scaled_norms(step, gram_);
    if (!(after[0] + after[1] <= kSlowestRefinement * (before[0] + before[1]))) return false;
  }
  return true;
}

bool Factorisation::are_dependent(const std::vector<Index>& doubtful,
                                  const std::vector<double>& tolerance, Workers& workers) {
  if (doubtful.empty()) return true;
  const Matrix combinations = residual_combinations(doubtful, workers);
  const Matrix images(gram_.rows, combinations.columns, Digits::extended);
  multiply(images, Update::assign, gram_, combinations, workers);
  for (Index d = 0; d < combinations.columns; ++d) {
    const double allowed = combined_tolerance(combinations.column_range(d, 1), tolerance);
    if (dot(combinations, d, images, d).hi > square(allowed)) return false;
  }
  combinations_ = combinations;
  return true;
}

Matrix Factorisation::residual_combinations(const std::vector<Index>& columns,
                                            Workers& workers) const {
  const Index size = gram_.rows;
  if (!combinations_.empty() && combinations_.columns == std::ssize(columns)) return combinations_;
  const Matrix result = Matrix::zeros(size, std::ssize(columns), Digits::extended);
  workers.for_ranges(result.columns, kRowMultiple, [&](Index first, Index count) {
    const View x = result.column_range(first, count);
    if (!ldlt_) {
      const Matrix residual = Matrix::zeros(size, count, Digits::extended);
      for (Index d = 0; d < count; ++d) {
        for (Index i = 0; i < size; ++i) residual.set(i, d, -gram_.get(i, columns[first + d]));
      }
      const Matrix step(size, count, Digits::float64);
      refine(x, residual, step, &columns[first], &workers);
      kernels().add(x, step);
    }
    for (Index d = 0; d < count; ++d) x(columns[first + d], d) = 1;
    if (ldlt_) ldlt_->back_substitute(x.row_range(0, columns[first + count - 1] + 1));
  });
  return result;
}

Matrix Factorisation::slopes_of_undecided(Workers& workers) const {
  const Index size = gram_.rows, count = std::ssize(undecided_);
  const Matrix slopes(size, count, Digits::extended), step(size, count, Digits::float64);
  const Matrix residual(size, count, Digits::extended);
  for (Index d = 0; d < count; ++d)
    copy(residual.column_range(d, 1), gram_.column_range(undecided_[d], 1));
  refine(slopes, residual, step, nullptr, &workers);
  kernels().add(slopes, step);
  return slopes.share(slopes.rounded());
}

double Factorisation::inverse_norm(const double* squares, Index step) const {
  const Index size = gram_.rows;
  if (!inverse_.empty()) {
    // The 1-norm, which bounds the 2-norm.
    double scale[kLargestForEigen], norm = 0;
    for (Index j = 0; j < size; ++j) scale[j] = std::sqrt(std::max(0.0, squares[j * step]));
    for (Index j = 0; j < size; ++j) {
      double sum = 0;
      for (Index i = 0; i < size; ++i) sum += std::abs(inverse_(i, j)) * scale[i];
      norm = std::max(norm, sum * scale[j]);
    }
    return norm;
  }
  // Where the two scales are alike, the largest ratio gives a bound that is close enough.
  constexpr double kAlike = 1.125;
  double ratio = 0;
  for (Index j = 0; j < size; ++j) {
    if (!is_dependent(j)) ratio = std::max(ratio, squares[j * step] / gram_(j, j));
  }
  return ratio <= kAlike ? ratio * inverse_norm_ : estimate_inverse_norm(squares, step);
}

// Power iteration, from several fixed random vectors so that none needs to be lucky. It comes
// within a factor of about 2 from below, and much nearer when one direction stands out.
double Factorisation::estimate_inverse_norm(const double* squares, Index step) const {
  constexpr Index kVectors = 4, kSteps = 3;
  const Index size = gram_.rows;
  const Matrix x = random_start(size, kVectors);
  std::vector<double> norms(size);
  for (Index i = 0; i < size; ++i) norms[i] = std::sqrt(std::max(0.0, squares[i * step]));
  const auto scale_and_measure = [&](double factor) {
    double sum = 0;
    for (Index i = 0; i < size; ++i) {
      for (Index v = 0; v < kVectors; ++v) sum += square(x(i, v) *= factor * norms[i]);
    }
    return std::sqrt(sum);
  };
  double growth = 1;
  for (Index round = 0; round < kSteps && growth > 0; ++round) {
    scale_and_measure(1 / growth);
    ldlt_ ? ldlt_->solve(x) : factor_.cholesky->solve(x);
    growth = scale_and_measure(1);
  }
  return 2 * growth;
}

void Factorisation::solve_once(const View& x, const View& b, const Index* ends) const {
  if (!inverse_.empty()) return multiply(x, Update::assign, inverse_, b);
  copy(x, b);
  ldlt_ ? ldlt_->solve(x) : factor_.cholesky->solve(x, ends);
}

// `residual` starts as the right-hand side. On return it is that of x, and `step` is the last
// correction, which x still lacks. See `Cholesky::solve` for `ends`.
void Factorisation::refine(const View& x, const View& residual, const View& step, const Index* ends,
                           Workers* workers) const {
  const bool once = !factor_.cholesky || !residual.lo;
  solve_once(step, residual, ends);
  copy(x, step);
  std::vector<double> sizes, before;
  if (!once) sizes = before = scaled_norms(step, gram_);
  for (int round = 1;; ++round) {
    subtract_product(residual, gram_, step, workers);
    solve_once(step, residual, ends);
    if (once || round == kMostRefinements) return;
    // The next step would shrink as this one did.
    const std::vector<double> after = scaled_norms(step, gram_);
    bool done = true;
    for (Index t = 0; t < x.columns; ++t)
      done &= after[t] == 0 || after[t] / before[t] * after[t] <= kRefinedError * sizes[t];
    if (done) return;
    kernels().add(x, step);
    before = after;
  }
}

void Factorisation::solve(const View& x, const View& b, const View& squares, Digits digits,
                          Workers* workers) const {
  const Index count = b.columns;
  const Matrix work(b.rows, 2 * count, ldlt_ ? Digits::extended : digits);
  const View residual = work.column_range(0, count), last = work.column_range(count, count);
  const View step = ldlt_ ? last : last.rounded();
  copy(residual, b);
  refine(x, residual, step, nullptr, workers);
  // x leaves yᵀy - xᵀb - xᵀ·residual, and the step takes off stepᵀ·residual. In this form the error
  // of x enters only squared.
  for (Index t = 0; t < count; ++t) squares.set(0, t, squares.get(0, t) - dot(x, t, b, t));
  kernels().add(x, step);
  for (Index t = 0; t < count; ++t) squares.set(0, t, squares.get(0, t) - dot(x, t, residual, t));
}

}  // namespace fast_ols
