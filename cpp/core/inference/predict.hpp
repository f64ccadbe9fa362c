// Fitted values and residuals, a panel at a time.
#pragma once

#include "core/solve/solution.hpp"

namespace fast_ols {

// Writes a column for each target: predictions, or residuals if the table has targets.
// Under Missing::drop a missing value gives NaN. Throws BadValue.
void predict(const Table& table, const Solution& solution, Missing missing, const View& out,
             Workers& workers);

// Rows in a panel that is only multiplied by a few vectors, so that it stays in cache.
inline Index panel_rows_for(Index columns) {
  constexpr Index kCachedCells = 3000, kVeryManyColumns = 4096;
  if (columns > kVeryManyColumns) return kRowMultiple;
  return std::clamp<Index>(round_up(kCachedCells / (columns + 1), 32), 64, kMaxPanelRows);
}

// Sets `out`, which is as tall as the panel, to level + (x - centre)·coef, less y - centre if the
// panel holds those targets: a prediction, or a residual with its sign turned.
void evaluate(const Panel& panel, const Solution& solution, Range targets, const View& out);

}  // namespace fast_ols
