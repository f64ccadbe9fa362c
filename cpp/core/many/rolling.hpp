// One fit for the window that ends at each row. No sum ever has a row subtracted from it: a window
// is the sum of a part before a fixed row and a part from that row on.
#pragma once

#include "core/many/windows.hpp"

namespace fast_ols {

// Each row gets its record, and a forecast from the window that ends just before it in its group.
// Throws BadValue and UnsortedTimes.
void fit_rolling(const FitSet& fits, Partition partition, const WindowRule& rule, Workers& workers);

}  // namespace fast_ols
