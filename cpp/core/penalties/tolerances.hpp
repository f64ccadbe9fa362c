// The thresholds of penalised fits. A term's size is its slope times its column's norm.
#pragma once

#include "core/support/tolerances.hpp"

namespace fast_ols {

// A float64 dot product is within this share of the sum of its terms' sizes.
constexpr double kFloat64GradientNoise = 1e-13;

// A term below this share of y's norm is what rounding left of a zero, and is set to zero.
constexpr double kNegligibleTerm = 8 * kRoundoff;

// Below this share of the squares that cancelled in it, a float64 pivot has under seven digits.
constexpr double kLeastFloat64Pivot = 1e-9;

// A column whose residual is this many times the coarsest rank tolerance is spared the rank rule,
// which could reject it only through coefficients of that size on unit columns.
constexpr double kClearResidual = 1e3;

// Refinement ends with a step below this share of the terms. The error left is far below the step.
constexpr double kSettledStep = 1e-11;

// Trading columns for one that depends on them must lower the penalty by this share of the amount
// traded. A smaller gain is a tie that rounding broke.
constexpr double kLeastTradeGain = 1e-14;

// A fit through X·Xᵀ finds slopes plus a shift, and loses their ratio when it takes that off.
constexpr double kLargestShift = 100;

// One float64 reduction of XᵀX serves the ridges that keep its condition number below this. A step
// of refinement then leaves 1e-18, which differences of units enlarge by at most this one's root.
constexpr double kReducedCondition = 1e7;

// One set of eigenvalues serves ridges that shrink the inverse by at most this factor, which
// multiplies their rounding.
constexpr double kWidestShrinkage = 1e5;

// The relative error allowed in a held-out sum of squares, or in one minus a leverage.
constexpr double kHeldOutTolerance = 1e-9;

}  // namespace fast_ols
