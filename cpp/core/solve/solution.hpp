// A fitted model, with what predictions and inference need and nothing of the rows.
#pragma once

#include "core/data/panel.hpp"
#include "core/support/tolerances.hpp"

namespace fast_ols {

enum class Collinear : bool { min_norm, drop };

struct Model {
  bool intercept = true;
  double ridge = 0;
  Collinear collinear = Collinear::min_norm;
  double lasso = 0;
  bool positive = false;

  // Such a model holds some slopes at zero, and is solved in penalties/.
  bool selects() const { return lasso > 0 || positive; }
  bool is_penalised() const { return ridge > 0 || selects(); }
};

enum class Status : std::uint8_t {
  determined,
  undetermined,  // independent, but a least-norm solution shares its effect with a dependent column
  dependent,
  vacant,  // dependent by itself: zero, or constant beside the intercept
  unused,  // held at zero by a lasso or a constraint
};

inline bool is_independent(Status status) { return status <= Status::undetermined; }

class Cholesky;

// Everything is in scaled units, where  y - centre = level + (x - centre)·coef.
// Without an intercept the centres and the level are zero.
struct Solution {
  Model model;
  Tally tally;
  Scaling scaling;
  double weight = 0;
  Index rank = 0;      // of the features, without the intercept
  Index absorbed = 0;  // parameters that were partialled out before, beyond the intercept
  std::vector<Status> status;
  bool least_norm = true;  // false if a step to the least norm would have cost the fit its digits
  bool intercept_determined = true;
  bool holds_constant = true;  // as the intercept, or as a combination of the features
  double inverse_norm = 1;     // see Factorisation
  double noise = 0;            // the relative error of the sums; not saved
  bool through_rows = false;   // solved through X·Xᵀ, which `gram` then holds

  Matrix coef;
  Matrix by_target;  // the rows below, for each target
  static constexpr Index kLevel = 0, kRss = 1, kTotalSquare = 2, kTargetRows = 3;

  // XᵀX, centred if there is an intercept, and what the centres miss of the means. They cover all
  // the features or just the independent ones.
  Matrix gram;
  Matrix mean_remainders;
  std::shared_ptr<const Cholesky> cholesky;  // of `gram`, where the fit has one to share; not saved
  // Without an intercept, two rows for the same features: their sums, and their centred squares.
  Matrix about_mean;

  Index features() const { return coef.rows; }
  Index targets() const { return coef.columns; }

  Digits row_digits() const {
    return inverse_norm > kFloat64RowsInverseNorm ? Digits::extended : Digits::float64;
  }

  // κ² is at most the inverse's norm times the number of columns, and that norm is an estimate.
  bool may_lose_digits() const {
    return kIndependenceMargin * inverse_norm * static_cast<double>(rank) >=
           square(kWarnedCondition);
  }

  // In the data's own units.
  double slope(Index j, Index t) const {
    return times_two_to(coef(j, t), scaling.exponent[features() + t] - scaling.exponent[j]);
  }
  double intercept(Index t) const {
    const Index target = features() + t;
    const View centres{const_cast<double*>(scaling.centre.data()), nullptr, features(), 1, 0};
    const Extended value =
        extended(scaling.centre[target]) + by_target.get(kLevel, t) - dot(centres, 0, coef, t);
    return times_two_to(value.hi, scaling.exponent[target]);
  }
};

}  // namespace fast_ols
