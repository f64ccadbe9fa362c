// (A + ridge)⁻¹ for many ridges at once, as  basis · diag(shrinkage) · basisᵀ.
//
// A + the least ridge is factored first, and only its inverse goes to the eigensolver. The
// eigenvalues of A itself would lose the small columns beside the large.
#pragma once

#include <span>

#include "core/support/matrix.hpp"

namespace fast_ols {

struct Resolvent {
  Matrix basis;
  Matrix shrinkage;  // a column for each ridge served: the first few, and at least one
  double noise = 0;  // the error of a quadratic form that is at most 1, from the basis's rounding
};

// `shifted` is A + diag(least), where `least` stands for ridges[0] in each column's units.
// The ridges are positive, and increase. With float64 asked for, it takes more digits if it must.
Resolvent resolvent_of(const View& shifted, const std::vector<double>& least,
                       std::span<const double> ridges, Digits digits);

}  // namespace fast_ols
