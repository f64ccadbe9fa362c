// The condition number of a fit.
#pragma once

#include "core/solve/solution.hpp"

namespace fast_ols {

// That of the independent columns, scaled to unit norm. With fewer observations than parameters,
// columns have no norms to go by: it is that of X in its own units for a solution through X·Xᵀ, and
// √(1 + ‖X‖² / ridge) for any with a ridge. `n_obs` matters only if it exceeds the rows.
// Good to about three digits, and far more with such a ridge.
double condition_number(const Solution& solution, Workers& workers, double n_obs = 0);

}  // namespace fast_ols
