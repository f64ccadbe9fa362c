// Which precision wide data will need, from a few of their columns and rows. A sample with all the
// columns would cost too much. A wrong forecast costs only time, since every pass is judged.
#pragma once

#include "core/fit/plan.hpp"

namespace fast_ols {

// The plan's precision, or a higher one.
Precision forecast_precision(const Problem& problem, const Plan& plan, Workers& workers);

// About `count` of the rows, in runs of `run` from all over.
std::vector<Index> spread_rows(Rows rows, Index count, Index run);

}  // namespace fast_ols
