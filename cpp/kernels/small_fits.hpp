// The jobs of the kernels for many small fits. lane_jobs.hpp defines them, for the few files that
// need more than their names.
#pragma once

#include "kernels/view.hpp"

namespace fast_ols {

struct SmallFits;
struct ScatteredRows;
struct ShortGroups;
struct RunningSums;

}  // namespace fast_ols
