#include "core/solve/factorisation.hpp"

#include <Eigen/Cholesky>
#include <numeric>

namespace fast_ols {
namespace {

// Eigen's LDLT is not blocked, and above this size ours is faster.
constexpr Index kLargestForEigen = 32;

// The inverse, with zeros for void columns, or nothing if the matrix is not clearly positive.
Matrix invert_with_eigen(const View& gram, const std::vector<double>& tolerance) {
  using Small = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor,
                              kLargestForEigen, kLargestForEigen>;
  const Index size = gram.rows;
  double scale[kLargestForEigen];
  for (Index j = 0; j < size; ++j) {
    scale[j] = is_void(gram(j, j), tolerance[j]) ? 0 : 1 / std::sqrt(gram(j, j));
  }
  Small unit_diagonal(size, size);
  for (Index j = 0; j < size; ++j) {
    for (Index i = j; i < size; ++i)
      unit_diagonal(i, j) = i == j ? 1 : gram(i, j) * scale[i] * scale[j];
  }
  const Eigen::LDLT<Eigen::Ref<Small>> ldlt(unit_diagonal);
  if (!(ldlt.vectorD().array() * kFloat64InverseNorm > 1).all()) return {};

  // The inverse is Pᵀ·L⁻ᵀ·D⁻¹·L⁻¹·P. Eigen's own solve spends longer on set-up at these sizes.
  Index order[kLargestForEigen];
  std::iota(order, order + size, 0);
  for (Index j = 0; j < size; ++j) std::swap(order[j], order[ldlt.transpositionsP()[j]]);
  double cells[2][kLargestForEigen * kLargestForEigen];
  const View root{cells[0], nullptr, size, size, size},
      divided{cells[1], nullptr, size, size, size};
  for (Index j = 0; j < size; ++j) {
    double row[kLargestForEigen];  // of L⁻¹
    std::fill_n(row, size, 0.0);
    row[j] = 1;
    for (Index m = j; m > 0; --m) {
      for (Index i = 0; i < m; ++i) row[i] -= row[m] * ldlt.matrixLDLT()(m, i);
    }
    const double inverse_pivot = 1 / ldlt.vectorD()[j];
    for (Index i = 0; i < size; ++i) {
      root(order[i], j) = row[i] * scale[order[i]];
      divided(order[i], j) = root(order[i], j) * inverse_pivot;
    }
  }
  const Matrix inverse(size, size, Digits::float64);
  multiply_transposed(inverse, Update::assign, root, divided);
  return inverse;
}

}  // namespace

Factorisation::Factorisation(Matrix gram, const std::vector<double>& tolerance, Index most_rank,
                             Workers& workers)
    : gram_(std::move(gram)) {
  if (try_float64(tolerance, most_rank, workers)) return;
  ldlt_.emplace(gram_, Digits::extended, RankRule(tolerance, most_rank), workers);
  inverse_norm_ = inverse_norm(gram_.hi, gram_.stride + 1);
}

bool Factorisation::try_float64(const std::vector<double>& tolerance, Index most_rank,
                                Workers& workers) {
  const Index size = gram_.rows;
  const auto counts = [&](Index j) { return !is_void(gram_(j, j), tolerance[j]); };
  Index needed = 0;
  for (Index j = 0; j < size; ++j) needed += counts(j);
  if (needed > most_rank) return false;

  if (size <= kLargestForEigen) {
    inverse_ = invert_with_eigen(gram_, tolerance);
    if (inverse_.empty()) return false;
  } else {
    ldlt_.emplace(gram_, Digits::float64, RankRule(tolerance, most_rank), workers);
    for (Index j = 0; j < size; ++j) {
      if (counts(j) && ldlt_->is_dependent(j)) return false;
    }
  }
  inverse_norm_ = inverse_norm(gram_.hi, gram_.stride + 1);
  return inverse_norm_ <= kFloat64InverseNorm &&
         is_surely_independent(gram_, tolerance, inverse_norm_);
}

double Factorisation::inverse_norm(const double* squares, Index step) const {
  const Index size = gram_.rows;
  if (!ldlt_) {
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

  // Power iteration, from several fixed random vectors so that none needs to be lucky. It comes
  // within a factor of about 2 from below, and much nearer when one direction stands out.
  constexpr Index kVectors = 4, kSteps = 3;
  const Matrix x = random_start(size, kVectors);
  const auto scale_and_measure = [&](double factor) {
    double sum = 0;
    for (Index i = 0; i < size; ++i) {
      const double scale = factor * std::sqrt(std::max(0.0, squares[i * step]));
      for (Index v = 0; v < kVectors; ++v) sum += square(x(i, v) *= scale);
    }
    return std::sqrt(sum);
  };
  double growth = 1;
  for (Index round = 0; round < kSteps && growth > 0; ++round) {
    scale_and_measure(1 / growth);
    ldlt_->solve(x);
    growth = scale_and_measure(1);
  }
  return 2 * growth;
}

void Factorisation::solve_once(const View& x, const View& b) const {
  if (!ldlt_) return multiply(x, Update::assign, inverse_, b);
  copy(x, b);
  ldlt_->solve(x);
}

void Factorisation::solve(const View& x, const View& b, const View& squares, Digits digits) const {
  const Index count = b.columns;
  const Matrix work(b.rows, 2 * count, extended_ldlt() ? Digits::extended : digits);
  const auto in_own_digits = [&](const View& v) { return extended_ldlt() ? v : v.rounded(); };
  const View residual = work.column_range(0, count);
  const View step = in_own_digits(work.column_range(count, count));

  solve_once(step, b);
  copy(x, step);
  copy(residual, b);
  multiply(residual, Update::subtract, gram_, step);
  solve_once(step, residual);
  // The first solution leaves yᵀy - xᵀb - xᵀ·residual, and the step takes off stepᵀ·residual.
  // In this form the error of x enters only squared.
  for (Index t = 0; t < count; ++t) squares.set(0, t, squares.get(0, t) - dot(x, t, b, t));
  kernels().add(x, step);
  for (Index t = 0; t < count; ++t) squares.set(0, t, squares.get(0, t) - dot(x, t, residual, t));
}

}  // namespace fast_ols
