#include "core/inference/singular.hpp"

#include "core/support/large_products.hpp"

namespace fast_ols {

SingularFactor singular_factor(const Solution& solution, Workers& workers) {
  const Index p = solution.features(), size = solution.gram.rows;
  const std::vector<int>& exponent = solution.scaling.exponent;
  const int largest = p ? *std::max_element(exponent.begin(), exponent.begin() + p) : 0;
  SingularFactor result{solution.gram, largest + solution.scaling.weight_exponent / 2};
  if (solution.through_rows) {
    // It is the mean of the others.
    double trace = 0;
    for (Index i = 0; i < size; ++i) trace += solution.gram(i, i);
    if (solution.model.intercept) result.stand_in = trace / static_cast<double>(size);
    return result;
  }
  if (size != p) throw std::invalid_argument("the fit has not kept all of XᵀX");
  // R = Qᵀ·X, and Q = X·map. The eigenvalues of XᵀX would cost the small values half their digits.
  const Basis basis(solution, workers);
  const View map = basis.to_unit().block(1, solution.model.intercept, p, solution.rank);
  result.matrix = Matrix(solution.rank, p, digits_of(map));
  multiply(result.matrix, Update::assign, Operand(map).transpose(), solution.gram, workers);
  for (Index j = 0; j < p; ++j) {
    const PowerOfTwo scale(exponent[j] - largest);
    for (Index i = 0; i < solution.rank; ++i) result.matrix(i, j) = scale(result.matrix(i, j));
  }
  return result;
}

}  // namespace fast_ols
