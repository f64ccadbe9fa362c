// Sums of scores by cluster, and their meat.
#pragma once

#include "core/inference/meat.hpp"

namespace fast_ols {

struct Clustering {
  const std::int32_t* codes;  // of each row; a negative one leaves the row out
  Index count;
};

// One target's sums, with a row for each cluster.
struct SparseSums {
  std::vector<Index> starts{0}, columns;
  std::vector<double> values;
};

// Sums are in the basis, or else in [1, x - centre], where a column that was read by its entries is
// not centred. They are sparse if any was, and otherwise `dense` has a column for each cluster.
struct ClusterSums {
  std::vector<double> rows;  // that count in each cluster
  std::vector<Matrix> dense;
  std::vector<SparseSums> sparse;
};

// Also returns the lone rows.
std::pair<std::vector<ClusterSums>, std::vector<double>> sum_by_cluster(
    const Scoring& scoring, const std::vector<Clustering>& clusterings, Workers& workers);

// For each of [1, x], the centre that the sums have not had taken off.
std::vector<double> pending_centres(const Scoring& scoring);

// The sums are the features of a table for each target.
Meat cluster_meat(const std::vector<Table>& sums, bool in_basis, Precision precision,
                  Workers& workers);

// Takes such centres off.
void centre_meat(Meat& meat, const std::vector<double>& centres, Workers& workers);

}  // namespace fast_ols
