// Among the solutions with the same fitted values, the one whose slopes have the least norm.
#pragma once

#include "core/solve/factorisation.hpp"
#include "core/solve/solution.hpp"
#include "core/sums/moments.hpp"

namespace fast_ols {

// Moves a solution with zeros for its dependent columns along the null space, and marks the
// coefficients that the data leave undetermined.
void take_least_norm(Solution& solution, const Moments& system, const Factorisation& factorisation,
                     const std::vector<double>& tolerance, Workers& workers);

}  // namespace fast_ols
