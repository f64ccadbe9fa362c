// The thresholds of absorbed effects and instruments. Errors are weighted root mean squares.
#pragma once

#include "core/support/tolerances.hpp"

namespace fast_ols {

// A solve for the effects stops at this share of the column. Sums over a million rows of one level
// are no better.
constexpr double kLevelSolveTolerance = 2e-13;

// What the solve's error may be of the residuals, and of any direction of the absorbed columns.
// Both are promised 8 digits; the rest is room for errors that gather on a few rows.
constexpr double kAbsorptionTolerance = 2e-10;

// A column less its effects has its norm from a difference of squares, which shows this share.
constexpr double kVisibleRemainder = 1e-4;

// The rank rule may judge a column whose error is this share of the rounding of its stored values.
constexpr double kShareOfRounding = 1.0 / 16;

// Each refinement gains about 12 digits, so two reach what double-double holds. Graphs that gain
// less get more, and must come to this share of each column.
constexpr int kAmpleLevelRefinements = 2, kMostLevelRefinements = 6;
constexpr double kSettledError = 1e-22;

// Conjugate gradients on a singular system diverge once only rounding is left. That is taken to be
// so when the squared residual has fallen below the first, and then grown by the second.
constexpr double kStalledSquare = 1e-22, kStalledGrowth = 1e6;

// Random effects that cancel in the fitted rows cancel in a determined one to this share of their
// size, beyond what the fitted rows leave. A row may miss by so many times both.
constexpr double kNullEffectsTolerance = 1e-10, kNullEffectsMargin = 8;

// Sums about a centre this many standard deviations from the mean are taken again.
constexpr double kFarthestCentre = 100;

// Norms in this range leave room for sums by level, and for the low halves of their refinements.
constexpr double kSmallestAbsorbedNorm = 1e-250, kLargestAbsorbedNorm = 1e280;

// Two stages enlarge the rounding of float64 moments by the norms of both their inverses, and by
// each endogenous column's square over that of its projection. This much keeps the promise.
constexpr double kFloat64TwoStageGrowth = 1e4;

}  // namespace fast_ols
