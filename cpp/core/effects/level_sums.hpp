// The pass that sums each column by the levels of each factor.
#pragma once

#include <span>

#include "core/effects/factors.hpp"
#include "core/effects/level_table.hpp"

namespace fast_ols {

struct LevelSums {
  LevelTable sums;            // of w·(x - centre)
  std::vector<double> norms;  // of √w·(x - centre), for each column; not finite after a bad value
};

// `weights` has one for each row, or is empty for ones. Rows of weight zero may hold anything.
// The table's own weights are not read.
LevelSums sum_by_level(const Table& table, const Factors& factors, std::span<const double> weights,
                       const std::vector<double>& centre, Digits digits, Workers& workers);

}  // namespace fast_ols
