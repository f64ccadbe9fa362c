#include "core/solve/small_inverse.hpp"

#include <Eigen/Cholesky>
#include <numeric>

namespace fast_ols {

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

}  // namespace fast_ols
