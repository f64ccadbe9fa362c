// The passes over data with more features than rows. X is as `WideRows` reads it.
#pragma once

#include "core/data/wide_rows.hpp"

namespace fast_ols {

// The upper triangle of X·Xᵀ in double-double, from products with these digits.
Matrix row_products(WideRows& data, Digits digits, Workers& workers);

// X·slopes, in double-double from products with the digits of `slopes`. With `multipliers`, first
// sets slopes = Xᵀ·multipliers, in the same reading.
Matrix fitted_rows(WideRows& data, const View& slopes, const View* multipliers, Workers& workers);

}  // namespace fast_ols
