// The inverse of a small XᵀX in float64, from Eigen's LDLT.
#pragma once

#include "core/solve/rank.hpp"

namespace fast_ols {

// Eigen's LDLT is not blocked, and above this size ours is faster.
constexpr Index kLargestForEigen = 32;

// The inverse, with zeros for void columns, or nothing if the matrix is not clearly positive.
Matrix invert_with_eigen(const View& gram, const std::vector<double>& tolerance);

}  // namespace fast_ols
