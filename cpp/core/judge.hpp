// Decides whether the rounding of a pass can have broken a promise.
#pragma once

#include "core/solver.hpp"

namespace fast_ols {

// The relative error of a pass's cross-products.
double noise_of(Precision precision, Index features);

// What the rounding errors of a pass are proportional to.
struct Exposure {
  std::vector<double> squares;  // of each column as it was summed: shifted, and less the guess
  Precision features;           // of XᵀX
  Precision targets;            // of Xᵀy and yᵀy
  // How much the solve enlarges errors that scale with those squares. `grade_features` sets it.
  double amplification;
};

enum class Grade {
  unsound,
  refinable,  // good for the rank, the covariance, and refinement by extended sums of the targets
  sound,      // also good for refinement in float64, and float64 sums are good for any merge
};

Grade grade_features(const Solver& solver, Exposure& exposure);

enum class Verdict { sound, needs_better_guess, needs_extended };

// Whether the coefficients and rss are within their tolerances, given sound features.
Verdict judge_targets(const Solver& solver, const Exposure& exposure, const Matrix& guess);

// Whether rss from extended moments is within its tolerance. It is not when y is a close fit of
// terms that are much larger than y.
bool extended_rss_is_sound(const Solver& solver, const Exposure& exposure);

}  // namespace fast_ols
