// The thresholds of robust covariances, and of rows that the data do not determine.
#pragma once

#include "core/support/tolerances.hpp"

namespace fast_ols {

// Rounding a score in the columns' own coordinates costs a factor κ. Beyond these values of κ²,
// rows are first turned to the basis. That makes a sparse row dense, so those wait for longer.
constexpr double kRawScoresInverseNorm = 1e8;
constexpr double kRawSparseScoresInverseNorm = 1e13;

// Where the rows cannot be read again, an error of this share of rss comes with a warning. It does
// not if it stands for residuals below this share of y's spread, since every exact fit would warn.
constexpr double kLostRssShare = 1e-2;
constexpr double kExactFitResidual = 1e-10;

// Up to this rank, products of square matrices in double-double take too little time to notice.
constexpr Index kCheapRank = 128;

// A variance below this share of what the rows' own noise would give is zero by construction.
// Rounding leaves about 1e-22 there. With two clusters, a true variance is this small once in
// four million fits.
constexpr double kVoidVariance = 1e-13;

// Below this share, a combination of such variances might seem void, so the pass looks closer.
constexpr double kSmallVariance = 1000 * kVoidVariance;

// Where rss is below this share of y's, float64 residuals would have fewer than ten digits.
constexpr double kCloseFit = 1e-12;

// A row with less room than this under a leverage of 1, times κ², is fitted exactly whatever its y.
constexpr double kNoRoom = 1000 * kExtendedNoise;
// The same where the fit or its basis has only float64's digits.
constexpr double kNoFloat64Room = 1000 * kRoundoff;
// With less room than this, 1 - leverage and the residual both cancel too much for float64.
constexpr double kLeastFloat64Room = 1e-3;
// Such a row's residual is the fit's error, which is far below this share of the norm of y.
constexpr double kVanishingResidual = 100 * kCoefficientTolerance;

// A combination rests on such rows if they make this share of its classical variance. It is a
// hundred times what rounding leaves in a quadratic form.
constexpr double kLoneShare = 1e-12;

// A fit is exact if its residuals are within this many roundoffs of y.
constexpr double kExactFitRoundoffs = 8;

// A test needs the variance in each direction to be this many times its rounding.
constexpr double kTestClearance = 16;

// A column helps to span the constant if this much of the constant's square is lost without it.
constexpr double kLeastShareOfConstant = 1e-12;

// A new row must keep each dependence of the fitted rows to this share of the size of its terms.
constexpr double kDependenceTolerance = 1e-9;

}  // namespace fast_ols
