// One fit for each group of rows.
#pragma once

#include "core/data/partition.hpp"
#include "core/many/records.hpp"

namespace fast_ols {

// What all the ways of fitting a call's groups share.
struct GroupSet {
  const FitSet& fits;
  const Partition& partition;
  const std::int32_t* places;
  std::vector<Index> lacking;  // parameters of each group, or empty without categories
  KnownRelations relations;

  PendingFit pending(Index g, Index usable_rows) const {
    return {places ? places[g] : g, usable_rows, usable_rows, lacking.empty() ? 0 : lacking[g]};
  }
};

// Group g gets the record places[g], or record g if `places` is null. Throws BadValue.
void fit_groups(const FitSet& fits, Partition partition, const std::int32_t* places,
                Workers& workers);

}  // namespace fast_ols
