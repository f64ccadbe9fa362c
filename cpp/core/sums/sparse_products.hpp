// The pass for a table with sparse columns, in which a row costs its entries.
#pragma once

#include "core/sums/cross_products.hpp"

namespace fast_ols {

// Whether the sparse columns are so many that it pays to skip their zeros at any precision.
bool has_many_slots(const Table& table);

// Sparse columns are not scaled, so data of extreme size are read as dense panels.
bool suits_sparse_products(const Table& table, const Plan& plan);

// What `cross_products` gives. Products with sparse columns are always extended.
Sums sparse_products(const Table& table, Rows rows, const Plan& plan, Workers& workers);

}  // namespace fast_ols
