// Selection among more columns than rows, without XᵀX. The solver gets the moments of a working
// set: the active columns, and those nearest to joining them. A pass over X then checks the rest.
#pragma once

#include "core/penalties/sample.hpp"

namespace fast_ols {

// For a sample that has a table.
Coefficients select_on_rows(const Sample& sample, const Model& model, Penalties penalties,
                            Workers& workers);

// The system of the features that would be the first to enter for this target.
Moments leading_system(const Sample& sample, Index target, const Model& model, Workers& workers);

}  // namespace fast_ols
