#include "core/inference/near_dependence.hpp"

#include "core/inference/diagnostic_tolerances.hpp"
#include "core/inference/statistics.hpp"

namespace fast_ols {

std::vector<Index> nearly_dependent(const Solution& solution, Workers& workers) {
  if (solution.through_rows ||
      kIndependenceMargin * solution.inverse_norm < kNearDependenceInflation) {
    return {};
  }
  const Index p = solution.features();
  const Basis basis(solution, workers);
  // The inverse of XᵀX is root·rootᵀ.
  const View root = basis.parameters().row_range(1, p).rounded();
  const std::vector<double> inverse = row_squares(root);
  std::vector<std::uint8_t> takes_part(p);
  const Matrix products(p, 1, Digits::float64);
  for (Index j = 0; j < p; ++j) {
    if (takes_part[j] || !(inverse[j] * basis.column_squares()[j] >= kNearDependenceInflation))
      continue;
    workers.checkpoint();
    // A column that adds little to the combination has a small inflation of its own.
    multiply_transposed(products, Update::assign, root, root.row_range(j, 1));
    for (Index i = 0; i < p; ++i) {
      takes_part[i] |= products(i) / inverse[j] * products(i) > kNearDependenceShare * inverse[i];
    }
  }
  std::vector<Index> found;
  for (Index j = 0; j < p; ++j) {
    if (takes_part[j]) found.push_back(j);
  }
  return found;
}

}  // namespace fast_ols
