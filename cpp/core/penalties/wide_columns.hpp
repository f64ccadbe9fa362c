// Work on the columns of a wide table, at the cost of their entries where they are sparse.
// The rows must be usable: no value is checked.
#pragma once

#include "core/penalties/system.hpp"

namespace fast_ols {

// As Table::with_features, for features in order, but sparse columns stay sparse.
Table narrowed(const Table& table, const std::vector<Index>& features);

// The features that have a slope other than zero.
std::vector<Index> used_features(const Coefficients& coefficients);

// √w, in double-double.
Matrix root_weights(const Table& table, Rows rows);

// √w·(y - fit) for each column of the coefficients, likewise.
Matrix weighted_residuals(const Table& table, Rows rows, const Coefficients& coefficients,
                          Workers& workers);

// Xᵀ·v in column 0, and in column 1 the sums of the terms' sizes, which bound its rounding.
// If v sums to zero, `centred` lets offsets be taken out of the columns first.
Matrix column_products(const Table& table, Rows rows, const double* v, bool centred,
                       Workers& workers);

}  // namespace fast_ols
