// Fama and MacBeth's estimate: the mean of each coefficient over many fits, and its covariance.
#pragma once

#include "core/support/matrix.hpp"
#include "core/support/parallel.hpp"

namespace fast_ols {

struct MeanOfFits {
  Matrix means;  // NaN where no fit determines the coefficient
  std::vector<Index> counts;
  Matrix covariance;  // NaN in the rows and columns of those with fewer than two fits
};

// `paths` has a row for each fit in order, with NaN where that does not determine the coefficient.
// Each variance is Newey and West's over the coefficient's own T fits, times T / (T - 1). So
// without lags it is their sample variance over T.
MeanOfFits mean_of_fits(const View& paths, Index lags, Workers& workers);

}  // namespace fast_ols
