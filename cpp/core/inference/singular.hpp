// A small matrix with the singular values of a fit's X, weighted and centred as in the fit.
#pragma once

#include "core/inference/basis.hpp"

namespace fast_ols {

struct SingularFactor {
  Matrix matrix;  // R of X = Q·R, or X·Xᵀ for a solution through that
  int exponent;   // the power of two that takes singular values to the data's units
  // An eigenvalue of X·Xᵀ that only stands in for the zero that centring leaves, or NaN.
  double stand_in = kNan;
};

// Dependent columns or X·Xᵀ leave the values below 1e-8 of the largest rough.
SingularFactor singular_factor(const Solution& solution, Workers& workers);

}  // namespace fast_ols
