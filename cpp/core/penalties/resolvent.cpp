#include "core/penalties/resolvent.hpp"

#include <Eigen/Eigenvalues>
#include <stdexcept>

#include "core/penalties/tolerances.hpp"
#include "core/penalties/updatable_factor.hpp"

namespace fast_ols {

Resolvent resolvent_of(const View& shifted, const std::vector<double>& least,
                       std::span<const double> ridges, Digits digits) {
  const Index size = shifted.rows;
  UpdatableFactor factor(digits);
  copy(factor.next_rows(size), shifted);
  if (factor.extend(size, square(kExtendedResolution)) < size) {
    if (digits == Digits::float64) return resolvent_of(shifted, least, ridges, Digits::extended);
    throw std::domain_error(
        "X is singular, and the least alpha is too small beside it for leave-one-out errors. "
        "Raise it, or pass cv.");
  }
  const Matrix root = factor.inverse_root();
  double inverse_norm = 0;
  for (Index j = 0; j < size; ++j) {
    double sum = 0;
    for (Index i = 0; i <= j; ++i) sum += square(root(i, j)) * shifted(i, i);
    inverse_norm = std::max(inverse_norm, sum);
  }
  if (digits == Digits::float64 && inverse_norm > kFloat64InverseNorm) {
    return resolvent_of(shifted, least, ridges, Digits::extended);
  }
  const double noise = kLeastSumRoundoffs * kRoundoff * inverse_norm;
  if (ridges.size() == 1) {
    const Matrix one(size, 1, Digits::float64);
    std::fill_n(one.hi, size, 1.0);
    return {root, one, noise};
  }

  // With R = diag(√least)·root and RᵀR = U·diag(m)·Uᵀ, the basis is root·U.
  const Matrix scaled = Matrix::copy_of(transposed(root), Digits::float64);
  for (Index j = 0; j < size; ++j) {
    for (Index i = 0; i < size; ++i) scaled(i, j) *= std::sqrt(least[j]);
  }
  Eigen::MatrixXd inverse(size, size);
  const View cells{inverse.data(), nullptr, size, size, size};
  multiply_transposed(cells, Update::assign, scaled, scaled);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> eigen(inverse);
  inverse = eigen.eigenvectors();
  const Matrix basis(size, size, digits);
  multiply(basis, Update::assign, root, cells);

  const auto growth = [&](Index i, Index r) {
    return 1 + (ridges[r] - ridges[0]) / ridges[0] * std::max(0.0, eigen.eigenvalues()[i]);
  };
  Index served = 1;
  while (served < std::ssize(ridges) && growth(size - 1, served) <= kWidestShrinkage) ++served;
  const Matrix shrinkage(size, served, Digits::float64);
  for (Index r = 0; r < served; ++r) {
    for (Index i = 0; i < size; ++i) shrinkage(i, r) = 1 / growth(i, r);
  }
  return {basis, shrinkage, noise};
}

}  // namespace fast_ols
