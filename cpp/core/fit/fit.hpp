// Least squares on rows that are all at hand.
#pragma once

#include "core/fit/accumulate.hpp"

namespace fast_ols {

// The limit on min(rows, features). The double-double matrices of this size take 6.4 GB each.
constexpr Index kLargestSide = 20'000;

// Works with XᵀX or X·Xᵀ, whichever is smaller. The result has no coefficients if no row is usable.
// Throws BadValue.
Solution fit(const Table& table, Rows rows, const Reading& reading, const Model& model,
             Workers& workers);

// Whether a solution that took its weights for precisions would have come from XᵀX, with standard
// errors, had they been counts and the rows repeated.
bool repeats_call_for_moments(const Solution& solution);

}  // namespace fast_ols
