// Fits narrow groups whose rows are mixed together, by reading the rows in their own order.
// Fetching a group's rows instead would load a cache line for every cell.
#pragma once

#include "core/many/groups.hpp"

namespace fast_ols {

// Sets fitted[g] for the groups whose records it writes. It passes over whatever it does not suit,
// doubtful fits and invalid values included. The partition need not be arranged.
void fit_shuffled_groups(const GroupSet& groups, std::vector<std::uint8_t>& fitted,
                         Workers& workers);

}  // namespace fast_ols
