#include "core/solve/judge.hpp"

#include <Eigen/Core>
#include <numeric>

namespace fast_ols {

double error_growth(const View& upper, Workers& workers) {
  constexpr Index kColumnsPerTask = 128;
  const Index size = upper.rows;
  std::vector<double> values(2 * size);
  double *scale = values.data(), *squares = scale + size;
  for (Index j = 0; j < size; ++j) scale[j] = upper(j, j) > 0 ? 1 / std::sqrt(upper(j, j)) : 0;
  workers.for_ranges(size, kColumnsPerTask, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) {
      const Eigen::Map<const Eigen::ArrayXd> products(upper.column(j), j), scales(scale, j);
      squares[j] = 1 + 2 * (products * scales * scale[j]).square().sum();
    }
  });
  return std::sqrt(std::accumulate(squares, squares + size, 0.0));
}

double error_per_amplification(const Exposure& exposure, Index features) {
  // Float32 answers for the variances alone, each of which takes the error of one direction.
  return noise_of(exposure.features, features) *
         (exposure.features == Precision::float32 ? 1 : exposure.growth);
}

double noise_of(Precision precision, Index features) {
  if (precision == Precision::extended) return square(kExtendedResolution);
  if (precision == Precision::float32) return kSingleStripSumRoundoffs * kSingleRoundoff;
  const Index terms = longest_panel(precision, features) / kernels().lanes;
  const double least = takes_strips(precision, features) ? kStripSumRoundoffs : kLeastSumRoundoffs;
  return std::max(least, kRoundoffsPerTerm * static_cast<double>(terms)) * kRoundoff;
}

Assessment assess_features(const Solver& solver, const Exposure& exposure) {
  const Moments& system = solver.system();
  const Factorisation& factorisation = solver.factorisation();
  const std::vector<Index>& undecided = factorisation.undecided();
  for (Index j = 0; j < system.features; ++j) {
    if (!factorisation.is_dependent(j) || std::binary_search(undecided.begin(), undecided.end(), j))
      continue;
    // Only a column that varies by less than its own rounding is surely dependent.
    if (exposure.squares[j] > square(system.stored_unit[j]) * system.uncentred_square(j)) return {};
  }
  const double amplification = std::max(1.0, factorisation.inverse_norm(exposure.squares.data()));
  const double error = error_per_amplification(exposure, system.features) * amplification;
  if (exposure.features == Precision::float32) {
    return {error <= kMixedVarianceTolerance ? Grade::sound : Grade::unsound, amplification};
  }
  if (error <= kCoefficientTolerance) return {Grade::sound, amplification};
  return {error <= kRssTolerance ? Grade::refinable : Grade::unsound, amplification};
}

bool extended_rss_is_sound(const Solver& solver, const std::vector<double>& squares, double floor) {
  const Moments& system = solver.system();
  const Index p = system.features;
  for (Index t = 0; t < system.targets; ++t) {
    double terms = squares[p + t];
    for (Index j = 0; j < p; ++j) {
      terms += square(solver.coef()(j, t)) * std::max(squares[j], system.centred_square(j));
    }
    const double allowed = kRssTolerance * solver.rss(t) + floor * system.uncentred_square(p + t);
    if (kExtendedNoise * terms > allowed) return false;
  }
  return true;
}

std::vector<TargetError> target_errors(const Solver& solver, const Exposure& exposure,
                                       const Assessment& features, const Matrix& guess) {
  const Index p = solver.system().features;
  const double feature_noise = noise_of(exposure.features, p),
               target_noise = noise_of(exposure.targets, p);
  // From the errors of the sums to those of D·coef.
  const double gain =
      exposure.growth *
      std::sqrt(features.amplification * std::max(1.0, solver.factorisation().inverse_norm()));
  std::vector<TargetError> errors(solver.system().targets);
  for (Index t = 0; t < std::ssize(errors); ++t) {
    double unguessed = 0, guessed = 0;
    for (Index j = 0; j < p; ++j) {
      const double assumed = guess.empty() ? 0 : guess(j, t);
      unguessed += square(solver.coef()(j, t) - assumed) * exposure.squares[j];
      guessed += square(assumed) * exposure.squares[j];
    }
    const double summed = exposure.squares[p + t];
    errors[t] = {gain * (feature_noise * std::sqrt(unguessed) + target_noise * std::sqrt(summed)),
                 2 * (feature_noise * exposure.growth * unguessed + target_noise * summed),
                 square(kRoundoff) * guessed};
  }
  return errors;
}

Verdict judge_targets(const Solver& solver, const std::vector<TargetError>& errors) {
  const Moments& system = solver.system();
  const Index p = system.features;
  Verdict verdict = Verdict::sound;
  for (Index t = 0; t < system.targets; ++t) {
    const double rss = solver.rss(t);
    const double rounding_of_y = square(kRoundoff) * system.uncentred_square(p + t);
    // Forming y - X·guess rounds each row. That must not show in rss, or else be of the order of
    // y's own rounding, which the promise allows.
    constexpr double kOrderOfRounding = 8;
    if (errors[t].guess > square(kRssTolerance) * rss + square(kOrderOfRounding) * rounding_of_y) {
      return Verdict::needs_extended;
    }
    // The coefficients' error is allowed against the larger of y and D·coef.
    const double needed = square(errors[t].coef / kCoefficientTolerance);
    double size = std::max(system.centred_square(p + t), 0.0);
    if (!(needed <= size)) {
      size = 0;
      for (Index j = 0; j < p; ++j) size += square(solver.coef()(j, t)) * system.centred_square(j);
    }
    if (!(needed <= size && errors[t].rss <= kRssTolerance * rss + rounding_of_y)) {
      verdict = Verdict::needs_better_guess;
    }
  }
  return verdict;
}

bool residuals_are_resolved(const View& used, const View& better, const std::vector<Index>& columns,
                            const Exposure& exposure) {
  const double noise = noise_of(exposure.features, used.rows) * exposure.growth;
  for (Index d = 0; d < used.columns; ++d) {
    double change = 0, terms = exposure.squares[columns[d]];
    for (Index j = 0; j < used.rows; ++j) {
      change += square(better(j, d) - used(j, d)) * exposure.squares[j];
      terms += square(better(j, d)) * exposure.squares[j];
    }
    if (!(noise * change <= kExtendedNoise * terms)) return false;
  }
  return true;
}

}  // namespace fast_ols
