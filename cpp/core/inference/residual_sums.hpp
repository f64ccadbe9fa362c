// The residual sum of squares of a close fit, from another look at rows that were summed in pieces.
#pragma once

#include "core/solve/solution.hpp"
#include "core/sums/moments.hpp"

namespace fast_ols {

// Whether rss from the moments of a solution may miss the promise, because it cancels.
bool rss_needs_rows(const Solution& solution);

// Whether it may lack even its first digits, though the residuals may be far above y's rounding.
bool rss_may_be_lost(const Solution& solution);

// The moments of these rows' residuals, which have no features. Those of several tables merge.
Moments residual_moments(const Table& table, const Solution& solution, Missing missing,
                         Workers& workers);

Solution with_rss(Solution solution, const Moments& residuals);

}  // namespace fast_ols
