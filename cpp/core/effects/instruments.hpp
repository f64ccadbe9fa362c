// Two-stage least squares and the regressions behind its tests, from the moments of one pass.
#pragma once

#include "core/effects/mixing.hpp"
#include "core/solve/solution.hpp"

namespace fast_ols {

// A solution, and the columns from which a robust covariance takes its scores.
struct Regression {
  Solution solution;
  Mixing columns;
};

// The moments' features are the exogenous columns X, the instruments Z and the endogenous E, in
// that order. Ê is the fit of E on X and Z, and u = y - [X E]·coef.
struct TwoStages {
  // `precision` is that of the moments, or a lower one.
  TwoStages(const Moments& moments, Index exogenous, Index instruments, const Model& model,
            Precision precision, Workers& workers);

  Regression first;     // E on X and Z
  Regression second;    // on X and Ê, with u as its residuals
  Regression control;   // y on X, E and E - Ê
  Regression validity;  // u on X and Z
  Solution untouched;   // the same with no coefficients, so that its residuals are u

  // How many independent columns E and Ê add to X. Fewer in Ê leave the model unidentified.
  Index endogenous_rank = 0, projected_rank = 0;
  bool needs_extended = false;
};

}  // namespace fast_ols
