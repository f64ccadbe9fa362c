// Decides whether the rounding of a pass can have broken a promise.
#pragma once

#include "core/solve/solver.hpp"

namespace fast_ols {

// The relative error of a pass's cross-products.
double noise_of(Precision precision, Index features);

// What the rounding errors of a pass are proportional to.
struct Exposure {
  std::vector<double> squares;  // of each column as it was summed: shifted, and less the guess
  Precision features;           // of XᵀX
  Precision targets;            // of Xᵀy and yᵀy
  double growth = 1;            // from `error_growth`
};

// The norm of the errors of these sums of [1, X] over the error of one, with unit columns. Random
// errors give √p, but columns of few values round alike, in proportion to the sums themselves.
double error_growth(const View& upper, Workers& workers);

// The relative error of XᵀX in its worst direction, for each unit of `Assessment::amplification`.
double error_per_amplification(const Exposure& exposure, Index features);

enum class Grade {
  unsound,
  refinable,  // good for the rank, the covariance, and refinement by extended sums of the targets
  sound,      // also good for refinement in float64, and float64 sums are good for any merge
};

struct Assessment {
  Grade grade = Grade::unsound;
  double amplification = 1;  // how much the solve enlarges errors that scale with the exposure
};

// Of the columns that the factorisation has not left undecided.
Assessment assess_features(const Solver& solver, const Exposure& exposure);

// Bounds on what the rounding of a pass has done to one target's results.
struct TargetError {
  double coef;  // in the norm of D·coef
  double rss;
  double guess;  // the sum of the squared roundings of y - X·guess
};

// The features must be sound.
std::vector<TargetError> target_errors(const Solver& solver, const Exposure& exposure,
                                       const Assessment& features, const Matrix& guess);

enum class Verdict { sound, needs_better_guess, needs_extended };

// Whether the coefficients and rss are within their tolerances.
Verdict judge_targets(const Solver& solver, const std::vector<TargetError>& errors);

// After `resum_from_residuals` with the slopes `used`, which then gave `better` ones: whether the
// rounding that their difference lets in is within that of extended sums.
bool residuals_are_resolved(const View& used, const View& better, const std::vector<Index>& columns,
                            const Exposure& exposure);

// Whether rss from extended moments is within its tolerance, or within `floor` times yᵀy. It is not
// when y is a close fit of terms that are much larger than y. `squares` are those that were summed.
bool extended_rss_is_sound(const Solver& solver, const std::vector<double>& squares, double floor);

}  // namespace fast_ols
