// Many ridges from one reduction of XᵀX to a tridiagonal matrix, after which each costs p².
#pragma once

#include "core/penalties/system.hpp"

namespace fast_ols {

// The lassos are ignored.
Coefficients ridge_path(const Moments& moments, const Model& model, Penalties penalties,
                        Workers& workers);

// A solution's slopes and intercepts, as Coefficients.
void store_solution(const Solution& solution, const View& columns);

}  // namespace fast_ols
