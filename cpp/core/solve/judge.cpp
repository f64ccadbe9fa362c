#include "core/solve/judge.hpp"

#include <Eigen/Core>

namespace fast_ols {

double error_growth(const View& upper) {
  std::vector<double> scale(upper.rows);
  double sum = 0;
  for (Index j = 0; j < upper.rows; ++j) {
    scale[j] = upper(j, j) > 0 ? 1 / std::sqrt(upper(j, j)) : 0;
    const Eigen::Map<const Eigen::ArrayXd> products(upper.column(j), j), scales(scale.data(), j);
    sum += 1 + 2 * (products * scales * scale[j]).square().sum();
  }
  return std::sqrt(sum);
}

double noise_of(Precision precision, Index features) {
  if (precision == Precision::extended) return square(kExtendedResolution);
  const bool single = precision == Precision::float32;
  const Index terms = longest_panel(precision, features) / (kernels().lanes << single);
  return std::max(kLeastSumRoundoffs, kRoundoffsPerTerm * static_cast<double>(terms)) *
         (single ? kSingleRoundoff : kRoundoff);
}

Assessment assess_features(const Solver& solver, const Exposure& exposure) {
  const Moments& system = solver.system();
  const double noise = noise_of(exposure.features, system.features);
  for (Index j = 0; j < system.features; ++j) {
    // Only a column that varies by less than its own rounding is surely dependent.
    const double unit = system.stored_unit[j];
    const bool constant = exposure.squares[j] <= square(unit) * system.uncentred_square(j);
    if (solver.factorisation().is_dependent(j) && !constant) return {};
  }
  const double amplification =
      std::max(1.0, solver.factorisation().inverse_norm(exposure.squares.data()));
  const double error = noise * amplification;
  if (exposure.features == Precision::float32) {
    return {error <= kMixedVarianceTolerance ? Grade::sound : Grade::unsound, amplification};
  }
  if (error * exposure.growth <= kCoefficientTolerance) return {Grade::sound, amplification};
  return {error * exposure.growth <= kRssTolerance ? Grade::refinable : Grade::unsound,
          amplification};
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

Verdict judge_targets(const Solver& solver, const Exposure& exposure, const Assessment& features,
                      const Matrix& guess) {
  const Moments& system = solver.system();
  const Index p = system.features;
  const double feature_noise = noise_of(exposure.features, p),
               target_noise = noise_of(exposure.targets, p);
  // From the errors of the sums to those of D·coef.
  const double gain =
      exposure.growth *
      std::sqrt(features.amplification * std::max(1.0, solver.factorisation().inverse_norm()));
  Verdict verdict = Verdict::sound;
  for (Index t = 0; t < system.targets; ++t) {
    double unguessed = 0, guessed = 0, scaled_coef = 0;
    for (Index j = 0; j < p; ++j) {
      const double slope = solver.coef()(j, t), assumed = guess.empty() ? 0 : guess(j, t);
      unguessed += square(slope - assumed) * exposure.squares[j];
      guessed += square(assumed) * exposure.squares[j];
      scaled_coef += square(slope) * system.centred_square(j);
    }
    const double summed = exposure.squares[p + t], rss = solver.rss(t);
    const double rounding_of_y = square(kRoundoff) * system.uncentred_square(p + t);

    // Forming y - X·guess rounds each row. That must not show in rss, or else be of the order of
    // y's own rounding, which the promise allows.
    constexpr double kOrderOfRounding = 8;
    const double guess_rounding = square(kRoundoff) * guessed;
    if (guess_rounding > square(kRssTolerance) * rss + square(kOrderOfRounding) * rounding_of_y) {
      return Verdict::needs_extended;
    }
    const double coef_error =
        gain * (feature_noise * std::sqrt(unguessed) + target_noise * std::sqrt(summed));
    const double rss_error =
        2 * (feature_noise * exposure.growth * unguessed + target_noise * summed);
    const double size = std::sqrt(std::max({scaled_coef, system.centred_square(p + t), 0.0}));
    if (!(coef_error <= kCoefficientTolerance * size &&
          rss_error <= kRssTolerance * rss + rounding_of_y)) {
      verdict = Verdict::needs_better_guess;
    }
  }
  return verdict;
}

}  // namespace fast_ols
