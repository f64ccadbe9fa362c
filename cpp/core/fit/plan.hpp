// What to sum next. A fit makes a first plan, and after each pass a better one, until none is
// needed.
#pragma once

#include "core/fit/accumulate.hpp"
#include "core/solve/judge.hpp"

namespace fast_ols {

// From this many features on, a second pass over the targets, or over a few of the columns, costs
// less than an extended XᵀX.
constexpr Index kFewestRefinedFeatures = 64;

// The rows and the model, which stay the same from pass to pass.
struct Problem {
  const Table& table;
  Rows rows;
  Reading reading;
  Model model;
  bool single_model;  // or else the moments must be good for any

  // Whether a second pass over the targets alone would be cheap beside one that forms XᵀX.
  bool has_few_targets() const;
  // The largest relative error that XᵀX in this precision may have, in any direction.
  double tolerance_of(Precision precision) const;
};

// A plan, and what has been tried on the way to it.
struct Attempt : Plan {
  int repeats = 0;  // for a better centre or guess, at this precision
  bool rescaled = false;
};

enum class Flaw {
  none,
  out_of_range,  // a value is invalid, or squares overflowed or underflowed
  off_centre,    // the centre was far from a column's mean
  too_coarse,    // the precision is too low for this XᵀX, or for this guess
  poor_guess,    // XᵀX will do, but the coefficients or rss need the residuals of a better guess
};

// What a pass showed.
struct Findings {
  Flaw flaw;
  const Moments& moments;
  Precision precision;  // of XᵀX
  Grade grade = Grade::unsound;
  Matrix coef{};
};

Attempt first_plan(const Problem& problem, Workers& workers);

// Whether a pass under this plan may be repeated for the sake of its centre.
bool may_recentre(const Attempt& plan);

// The plan that mends the flaw. Throws BadValue.
Attempt next_plan(Attempt plan, const Findings& findings, const Problem& problem, Workers& workers);

}  // namespace fast_ols
