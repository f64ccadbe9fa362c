// The thresholds that only many fits need.
#pragma once

namespace fast_ols {

// The lanes take a dependence as sure below this share of what the rank rule allows. Their own
// errors are a few hundredths of that allowance.
constexpr double kSureShare = 0.75;

// Older rows weigh less than 1e-77 and are left out, so that no sum underflows.
constexpr double kHorizonHalflives = 256;
// A run of windows ends after this long: its pivot has by then lost its weight, and is a poor
// centre.
constexpr double kRunHalflives = 64;
// Older rows weigh less than 2e-10, and may be too light for the rank rule to see what they add.
constexpr double kRecentHalflives = 32;
// The degrees of freedom under decay are a difference, whose error is a few roundoffs of the sum of
// the decay weights. Below this share of that sum, they would have fewer than five digits.
constexpr double kLeastDecayedFreedom = 1e-10;

// A probe gives about 1 on the fitted rows, and 1e7 or more on a row that breaks a dependence by a
// column's own size. The margin leaves room for rows far beyond the fitted ones.
constexpr double kProbeMargin = 4096;
// And for this many roundings of the row's own values.
constexpr double kProbeRoundings = 16;

}  // namespace fast_ols
