// One fit for each group of rows.
#pragma once

#include "core/data/partition.hpp"
#include "core/many/records.hpp"

namespace fast_ols {

// Group g gets the record places[g], or record g if `places` is null. Throws BadValue.
void fit_groups(const FitSet& fits, Partition partition, const std::int32_t* places,
                Workers& workers);

}  // namespace fast_ols
