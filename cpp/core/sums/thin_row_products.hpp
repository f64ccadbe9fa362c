// The passes of row_products.hpp for data whose columns are mostly thin. Those cost their entries,
// in double-double. The few others are read as blocks.
#pragma once

#include "core/data/wide_rows.hpp"

namespace fast_ols {

Matrix thin_row_products(WideRows& data, Digits digits, Workers& workers);
Matrix thin_fitted_rows(WideRows& data, const View& slopes, const View* multipliers,
                        Workers& workers);

}  // namespace fast_ols
