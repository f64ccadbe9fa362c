// Gives the windows that the lanes doubt to the full solver.
#pragma once

#include "core/many/windows.hpp"

namespace fast_ols {

void fit_whole_windows(const FitSet& fits, const Windows& windows, const Run& run,
                       Workers& workers);

}  // namespace fast_ols
