// Newey-West. Bartlett's weights are what squaring moving sums of lags + 1 scores gives, so the
// cost does not depend on the lags. The meat comes out lags + 1 times too large.
#pragma once

#include "core/inference/meat.hpp"

namespace fast_ols {

// The windows that lie within these rows. `scoring` reads sparse columns as dense ones.
Meat window_meat(const Scoring& scoring, Rows rows, Index lags, Workers& workers);

// The same for sums of scores, which are the features of a table for each target.
Meat window_meat(const std::vector<Table>& sums, Rows rows, bool in_basis, Index lags,
                 Workers& workers);

// Appends the rows of `later`, with the windows across the border.
void join_windows(Meat& earlier, const Meat& later, Index lags);

// With the windows that reach beyond the first and the last row.
Meat close_windows(const Meat& meat, Index lags);

}  // namespace fast_ols
