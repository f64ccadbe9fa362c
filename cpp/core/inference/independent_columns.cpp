#include "core/inference/independent_columns.hpp"

#include "core/inference/basis.hpp"
#include "core/support/large_products.hpp"

namespace fast_ols {

Solution on_independent_columns(const Solution& solution, Workers& workers) {
  const Basis basis(solution, workers);
  Solution result = solution;
  result.coef = Matrix::zeros(solution.features(), solution.targets(), Digits::extended);
  multiply(result.coef, Update::assign, basis.to_unit().row_range(1, solution.features()),
           basis.fitted(), workers);
  std::ranges::replace(result.status, Status::undetermined, Status::determined);
  result.model.collinear = Collinear::drop;
  result.intercept_determined = false;
  return result;
}

}  // namespace fast_ols
