// A fit with dependent columns, described by its independent columns alone.
#pragma once

#include "core/solve/solution.hpp"

namespace fast_ols {

// The slopes that Collinear::drop would have given, for tests of them. The basis is the same, so
// the fit's robust covariance still applies. The intercept is left undetermined.
Solution on_independent_columns(const Solution& solution, Workers& workers);

// Whether every solution gives these combinations the same values, as it does the difference of two
// dummies of a full set. Each column of `factors` has one for each slope, in the data's units.
bool are_estimable(const Solution& solution, const View& factors, Workers& workers);

}  // namespace fast_ols
