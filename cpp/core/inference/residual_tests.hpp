// Tests of a fit's residuals: for unequal variances, serial correlation, normality and curvature.
#pragma once

#include "core/inference/fitted_rows.hpp"

namespace fast_ols {

// NaN where the data leave nothing to test.
struct TestValue {
  double statistic = kNan;
  double df = kNan;
  double df_resid = kNan;  // of an F statistic
};

struct ResidualTests {
  TestValue breusch_pagan;  // n·R² of the squared residuals on X: Koenker's form
  TestValue durbin_watson;
  TestValue breusch_godfrey;  // n·R² of the residuals on X and their lags, which start at zero
  TestValue jarque_bera;
  TestValue reset;  // F for the squares and cubes of the fitted values
};

// Residuals are multiplied by the roots of analytic weights. Rows that were left out leave no gap.
// Rows with frequency weights have no order, and so no serial tests.
ResidualTests test_residuals(FittedRows& rows, Index lags);

}  // namespace fast_ols
