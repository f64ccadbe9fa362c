// Extended precision for a few columns only: those that the others explain, or nearly.
#pragma once

#include "core/sums/moments.hpp"

namespace fast_ols {

// Column `columns[d]` is X·slopes(·, d) plus a small residual, where the slopes of all the listed
// columns are zero. One pass sums the residuals' products in extended precision, and the columns'
// moments are rebuilt from those and from the other columns'. The others' rounding then cancels in
// each combination that is a residual, just as the data do.
void resum_from_residuals(Moments& moments, const std::vector<Index>& columns, const View& slopes,
                          const Table& table, Rows rows, Missing missing, Workers& workers);

}  // namespace fast_ols
