// Adds absorbed effects to predictions, or takes them from residuals.
#pragma once

#include "core/effects/factors.hpp"
#include "core/solve/solution.hpp"

namespace fast_ols {

// Predictions, or residuals if the table has targets. `effects` has a matrix for each factor, with
// a row for each level and a column for each target. If those are double-doubles, so is all the
// arithmetic: effects and slopes may then be far larger than what they leave. Throws BadValue.
void predict_with_effects(const Table& table, const Solution& solution, const Factors& factors,
                          const std::vector<View>& effects, Missing missing, const View& out,
                          Workers& workers);

}  // namespace fast_ols
