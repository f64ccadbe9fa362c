// How much each row moves the fit.
#pragma once

#include "core/inference/fitted_rows.hpp"

namespace fast_ols {

// The columns of the result. A residual is standardised by the σ of all rows, and studentised by
// that of the others. With frequency weights they describe one copy of the row.
enum InfluenceColumn : Index { kLeverage, kStandardised, kStudentised, kCook, kInfluenceColumns };

// Fills a row of `out` for each of the table's, with NaN for those that were left out.
// Returns the number of rows that are fitted exactly, which have only a leverage.
Index influence(FittedRows& rows, const View& out);

}  // namespace fast_ols
