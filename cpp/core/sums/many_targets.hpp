// Xᵀy for very many targets, which here lie along the lanes: the rows of a tile would be too few
// to pay for packing y and summing its lanes.
#pragma once

#include "core/sums/cross_products.hpp"

namespace fast_ols {

bool suits_many_targets(const Table& table, Rows rows, const Plan& plan);

// Writes the targets' columns of `Sums::products`.
void sum_many_targets(const Table& table, Rows rows, const Plan& plan, const View& out,
                      Workers& workers);

}  // namespace fast_ols
