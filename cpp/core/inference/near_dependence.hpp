// Columns that pass the rank rule, but that the others match almost exactly.
#pragma once

#include "core/solve/solution.hpp"

namespace fast_ols {

// The features that take part in any such combination, in order.
std::vector<Index> nearly_dependent(const Solution& solution, Workers& workers);

}  // namespace fast_ols
