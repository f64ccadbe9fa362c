// The thresholds that decide a precision or a rank. docs/accuracy.md shows how they fit together.
#pragma once

namespace fast_ols {

constexpr double kRoundoff = 0x1p-53;
constexpr double kSingleRoundoff = 0x1p-24;
constexpr double kHalfRoundoff = 0x1p-11;

// A sum is off by a few roundoffs of |a|·|b| when its errors are random. Equal terms all round the
// same way, and then each adds up to a quarter of a roundoff.
constexpr double kLeastSumRoundoffs = 16;
constexpr double kRoundoffsPerTerm = 0.25;

// Sums from strips are longer, and are charged their very worst case: after one huge row, every
// addition can lose a whole roundoff. In float64 there are 63 in a run, 3 between runs and 15
// between slabs. In float32 there are 31 and 7, and the inputs and the factors of paired rows round
// too.
constexpr double kStripSumRoundoffs = 81;
constexpr double kSingleStripSumRoundoffs = 42;

// The promises: the error of the coefficients, and relative errors of rss and of variances.
constexpr double kCoefficientTolerance = 1e-10;
constexpr double kRssTolerance = 3e-9;
// A robust variance takes the error of float32 products twice.
constexpr double kMixedVarianceTolerance = 1e-5;

// A column is dependent when this many roundoffs of the stored values explain its residual.
// Computed float64 columns have been through several roundings. The narrower types have no room:
// float32 year and year² for seven years differ from a line by only 3 roundoffs.
constexpr double kStoredDoubleUnit = 4 * kRoundoff;
constexpr double kStoredSingleUnit = 1.5 * kSingleRoundoff;
constexpr double kStoredHalfUnit = kHalfRoundoff;

// Extended cross-products are off by up to 1e-29 of the squares about the centre, and those are
// up to kOffCentre times the centred squares. The root of that is the finest residual they show.
constexpr double kExtendedNoise = 1e-29;
constexpr double kOffCentre = 32;
constexpr double kExtendedResolution = 2e-14;

// Many small fits take rss from such sums while its error is below this share of yᵀy. An exact fit
// passes, unless its terms are much larger than y.
constexpr double kExtendedRssFloor = kOffCentre * kExtendedNoise;

// Bounds that rule out a dependence must hold with this to spare, as they rest on estimated norms.
constexpr double kIndependenceMargin = 16;

// Above this condition number the promise is QR's, and comes with a warning.
constexpr double kWarnedCondition = 1e9;
// Above this one, an error of 10·κ roundoffs leaves no digit.
constexpr double kHopelessCondition = 0.01 / kRoundoff;

// While the scaled inverse is below this norm, one refinement of a float64 factorisation leaves
// less than 1e-20, and its covariances keep ten digits.
constexpr double kFloat64InverseNorm = 1e5;
// Up to this norm, repeated refinement serves for a large matrix. A float64 pivot still has two
// digits there, so a column whose pivot is rounding alone lies well beyond it.
constexpr double kRefinedInverseNorm = 1e13;
// From this norm on, even the least noise of float64 sums exceeds kRssTolerance.
constexpr double kUselessInverseNorm = kRssTolerance / (kLeastSumRoundoffs * kRoundoff);
// Each step must leave at most this share of the error, so that so many reach kRefinedError.
constexpr double kSlowestRefinement = 1.0 / 32;
constexpr int kMostRefinements = 15;
// Of the solution's norm: below what extended sums give at κ = 1e4, and far below float64's digits.
constexpr double kRefinedError = 1e-21;
// The most that an entry of C·Cᵀ is off by, from the factorisation's runs and from float64 sums.
constexpr double kMostFactorRoundoffs = 256;

// Sums of squares in this range leave room for the low half of a double-double and for the
// solver's products. Columns outside it are scaled by a power of two.
constexpr double kSmallestSquare = 1e-120;
constexpr double kLargestSquare = 1e120;
// The range that keeps a panel's float32 sums normal.
constexpr double kSmallestSingleSquare = 1e-20;
constexpr double kLargestSingleSquare = 1e30;

// Float64 loses a factor κ in X·coef. From κ = 1000 on, rows are worked in double-double.
constexpr double kFloat64RowsInverseNorm = 1e6;

// Frequency weights pass through a square root, so a count may be this far from whole, relatively.
constexpr double kCountRounding = 1e-13;

}  // namespace fast_ols
