// The thresholds of the diagnostics.
#pragma once

#include "core/support/tolerances.hpp"

namespace fast_ols {

// A column is nearly dependent when the others match it to three digits, which is this variance
// inflation. Shares rounded to four decimals reach 1e7. Thirty years and their squares reach 3e5.
constexpr double kNearDependenceInflation = 1e6;
// Another column takes part if its squared partial correlation with such a column is this high.
constexpr double kNearDependenceShare = 0.9;

// Rows are taken for those of the fit if their weight and rss agree with its own this closely:
// a few hundred times the promise for rss.
constexpr double kSameRowsTolerance = 1e-6;

// Float64 residuals err by roundoffs of κ·‖y‖. They keep ten digits while rss is above this share
// of κ²·‖y‖².
constexpr double kLeastFloat64Unexplained = 1e-12;

// A difference below this share of its terms has lost too many digits, and is found another way.
// It serves for 1 - leverage, and for rss without one row.
constexpr double kLeastDifference = 1e-3;
// With extended sums, a row that is closer than this times κ² to a leverage of 1 is fitted exactly.
constexpr double kExactLeverageGap = 1000 * kExtendedNoise;

// How coarsely the powers of the fitted values count as rounded. They lose up to κ = 1000
// roundoffs, and the cube triples that.
constexpr double kFittedPowersUnit = 1e-12;

}  // namespace fast_ols
