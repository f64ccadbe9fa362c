// Selection among more columns than rows, without XᵀX. The solver gets the moments of a working
// set: the active columns, and those nearest to joining them. A pass over X then checks the rest.
#pragma once

#include "core/penalties/sample.hpp"

namespace fast_ols {

// For a sample that has a table.
Coefficients select_on_rows(const Sample& sample, const Model& model, Penalties penalties,
                            Workers& workers);

// √w·(y - fit) for each column of the coefficients, in double-double. The rows must be usable.
Matrix weighted_residuals(const Table& table, Rows rows, const Coefficients& coefficients,
                          Workers& workers);

// √w, likewise.
Matrix root_weights(const Table& table, Rows rows);

}  // namespace fast_ols
