// A robust covariance: the meat between two inverses of XᵀX.
#pragma once

#include "core/inference/meat.hpp"

namespace fast_ols {

// In scaled units. Python keeps these matrices as plain arrays.
struct Sandwich {
  std::vector<Matrix> meat;  // for each target, in the basis
  // A column for each target. Entry (a, b) of its meat is off by up to rounding(a)·rounding(b).
  Matrix rounding;
  Matrix variances;              // of the intercept and the slopes, with a column for each target
  Matrix lone_rows;              // a column for each, in the basis
  bool divides_by_room = false;  // HC2 and HC3, for which a lone row is 0 / 0
  bool is_clustered = false;
  std::vector<Matrix> row_meat{};  // HC0's, if a clustered variance was small enough to ask for it
};

struct Term {
  const Meat* meat;
  double factor;
};

// The covariance from a sum of meats. `scores_total` has a column for each target: the sum of all
// scores, which is zero for an exact solution. It may have no rows where that cannot matter.
// Also returns whether a variance may show the rounding of the fit or of the pass.
std::pair<Sandwich, bool> make_sandwich(const Solution& solution, const Basis& basis,
                                        const std::vector<Term>& terms, const View& scores_total,
                                        bool adds_rows, Workers& workers);

// The variance of a combination, and what else decides whether it is zero by construction.
struct Variances {
  double robust;
  double unit;          // the classical one over σ²
  double lone = 0;      // the part of that from lone rows
  double rows = 0;      // from `row_meat`
  double rounding = 0;  // the relative error of these, where it is beyond float64's
};

// Whether the robust variance would be zero, or undefined, whatever y was. `sigma_square` is
// scaled.
bool is_void(const Sandwich& sandwich, const Variances& variances, double sigma_square,
             bool exact_fit);

}  // namespace fast_ols
