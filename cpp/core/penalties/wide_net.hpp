// The elastic net when the active columns far outnumber the rows, so that even their own
// cross-products would be the larger matrix.
//
// With u = Xᵀ·residual and t = lasso / 2, the optimum has coef = (u - t·sign(u)) / ridge where
// |u| > t, and zero elsewhere. Given those signs, coef + t·sign / ridge is a plain ridge fit, which
// `fit` solves through X·Xᵀ. Taking the signs anew from its residual is Newton's method on the dual
// objective, which is convex and quadratic in pieces.
#pragma once

#include "core/penalties/sample.hpp"

namespace fast_ols {

// From a nearby fit of one target. Nothing, if the shift would cost digits or the steps do not end.
std::optional<Coefficients> solve_through_rows(const Sample& sample, Index target,
                                               const Model& model, Penalty penalty,
                                               const Coefficients& start, Workers& workers);

}  // namespace fast_ols
