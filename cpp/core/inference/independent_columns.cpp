#include "core/inference/independent_columns.hpp"

#include "core/inference/basis.hpp"
#include "core/inference/estimable.hpp"
#include "core/inference/robust_tolerances.hpp"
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

bool are_estimable(const Solution& solution, const View& factors, Workers& workers) {
  const Matrix dependence = find_dependence(solution, workers);
  if (dependence.empty()) return false;
  for (Index c = 0; c < factors.columns; ++c) {
    double gap = 0, terms = 0;
    for (Index j = 0; j < factors.rows; ++j) {
      if (factors(j, c) == 0) continue;
      if (solution.status[j] == Status::vacant) return false;
      const double term =
          times_two_to(factors(j, c), -solution.scaling.exponent[j]) * dependence(1 + j, 0);
      gap += term;
      terms += std::abs(term);
    }
    if (!(std::abs(gap) <= kDependenceTolerance * terms && std::isfinite(terms))) return false;
  }
  return true;
}

}  // namespace fast_ols
