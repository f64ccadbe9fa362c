#include "core/fit/passes.hpp"

#include "core/sums/residual_columns.hpp"

namespace fast_ols {

Findings Passes::run(const Attempt& plan) {
  sum(plan, problem_.rows);
  if (!is_in_range(plan) || (!plan.rescaled && has_hidden_values()))
    return findings(Flaw::out_of_range);
  if (moments_.tally.rows == 0) return findings(Flaw::none);
  if (may_recentre(plan) && is_off_centre(plan)) return findings(Flaw::off_centre);
  if (exposure_.features == Precision::extended) return findings(Flaw::none);
  if (!features_hold(plan)) return findings(Flaw::too_coarse);
  const Flaw flaw = flaw_in_targets(plan);
  if (flaw != Flaw::none || solver_->factorisation().undecided().empty()) return findings(flaw);
  return findings(resum_undecided(plan) ? Flaw::none : Flaw::too_coarse);
}

Findings Passes::rehearse(const Attempt& plan, Rows sample) {
  Plan in_float64 = plan;
  in_float64.precision = Precision::float64;
  sum(in_float64, sample);
  if (!is_in_range(in_float64) || moments_.tally.rows == 0) return findings(Flaw::none);
  exposure_.features = plan.precision;
  if (is_off_centre(plan)) return findings(Flaw::off_centre);
  if (!features_hold(plan)) return findings(Flaw::too_coarse);
  return findings(plan.precision == Precision::float64 ? flaw_in_targets(plan) : Flaw::none);
}

bool Passes::accept(Sums sums, const Plan& plan) {
  if (sums.tally.rows <= problem_.table.features()) return false;
  take(std::move(sums), plan);
  // Only the rows could show whether a sum of zero has underflowed.
  for (Index j = 0; j < moments_.columns(); ++j) {
    if (moments_.uncentred_square(j) == 0) return false;
  }
  return is_in_range(plan) && !is_off_centre(plan) && features_hold(plan) &&
         solver_->factorisation().undecided().empty() && flaw_in_targets(plan) == Flaw::none;
}

Solution Passes::solution() && {
  if (moments_.tally.rows == 0) return without_rows(moments_.tally);
  if (!solver_) {
    solver_.emplace(moments_, problem_.model, workers_, Digits::extended, FactorHints{factor_});
  }
  if (rss_is_blurred_ || ((exposure_.features == Precision::extended || resummed_) &&
                          !extended_rss_is_sound(*solver_, exposure_.squares, square(kRoundoff)))) {
    sum_residuals();
  }
  return std::move(*solver_).finish(noise_of(exposure_.features, moments_.features), workers_);
}

Findings Passes::findings(Flaw flaw) const {
  return {flaw, moments_, exposure_.features, features_.grade,
          flaw == Flaw::poor_guess ? solver_->coef() : Matrix{}};
}

void Passes::sum(const Plan& plan, Rows rows) {
  // Float64 sums of all the rows are so near to extended ones that refinement bridges the gap.
  const bool sharpens = solver_ && plan.precision == Precision::extended &&
                        exposure_.features == Precision::float64 && !resummed_;
  factor_ =
      plan.targets_only || sharpens ? solver_->factorisation().float64_factor() : Float64Factor{};
  factor_.of_other_sums |= !plan.targets_only || !problem_.model.intercept;
  solver_.reset();
  resummed_ = rss_is_blurred_ = false;
  if (!plan.targets_only) moments_ = {};
  take(cross_products(problem_.table, rows, plan, workers_), plan);
}

void Passes::take(Sums sums, const Plan& plan) {
  const Table& table = problem_.table;
  const Index p = table.features(), first_target = plan.targets_only ? 1 : 1 + p;
  exposure_.squares.resize(table.columns());
  exposure_.targets = plan.precision;
  for (Index t = 0; t < table.targets(); ++t) {
    exposure_.squares[p + t] = sums.products(1 + p, first_target + t);
  }
  if (!plan.targets_only) {
    exposure_.features = plan.precision;
    for (Index j = 0; j < p; ++j) exposure_.squares[j] = sums.products(1 + j, 1 + j);
    if (plan.precision != Precision::extended)
      exposure_.growth = error_growth(sums.products.block(0, 0, 1 + p, 1 + p), workers_);
  }
  moments_ = to_moments(std::move(sums), table, plan, &moments_, workers_);
}

// NaN and infinity show here at no cost.
bool Passes::is_in_range(const Plan& plan) const {
  const bool single = plan.precision == Precision::float32;
  const auto in_range = [&](double value) {
    return single ? value >= kSmallestSingleSquare && value <= kLargestSingleSquare
                  : value >= kSmallestSquare && value <= kLargestSquare;
  };
  const double weight = moments_.weight().hi;
  if (!in_range(weight) && !(weight == 0 && moments_.tally.rows == 0)) return false;
  for (Index j = 0; j < moments_.columns(); ++j) {
    const double total = exposure_.squares[j] + moments_.uncentred_square(j);
    // A sum of exactly zero is checked against the data, unless the centre rules out underflow.
    const bool zero = total == 0 && (moments_.scaling.centre[j] == 0 || weight == 0);
    if (!zero && !in_range(total)) return false;
    // In float32 that takes a centre of about 1, whose neighbours are too far to underflow.
    if (single && !in_range(exposure_.squares[j]) &&
        !(exposure_.squares[j] == 0 && std::abs(plan.scaling.centre[j]) >= 0.5))
      return false;
  }
  return true;
}

// Whether a column that summed to zero holds values whose squares underflowed.
bool Passes::has_hidden_values() const {
  if (moments_.tally.rows == 0) return false;
  std::vector<Index> blank;
  for (Index j = 0; j < moments_.columns(); ++j) {
    if (exposure_.squares[j] == 0 && moments_.uncentred_square(j) == 0) blank.push_back(j);
  }
  if (blank.empty()) return false;
  const std::vector<double> largest =
      largest_values(problem_.table, problem_.rows, blank, 0, false, workers_);
  return std::any_of(largest.begin(), largest.end(), [](double v) { return v > 0 && v < 1; });
}

bool Passes::is_off_centre(const Plan& plan) const {
  const Index shifted = plan.guess.empty() ? moments_.columns() : moments_.features;
  for (Index j = 0; j < shifted; ++j) {
    const double summed = exposure_.squares[j];
    if (summed > kOffCentre * moments_.centred_square(j) && summed > 0) return true;
  }
  return false;
}

void Passes::solve(const Plan& plan, FactorHints hints) {
  // Refining each of many targets beyond the digits of its sums would take most of the time.
  constexpr Index kManyTargets = 32;
  const bool rounded = moments_.targets >= kManyTargets && plan.guess.empty() &&
                       problem_.model.intercept && !resummed_;
  solver_.emplace(moments_, problem_.model, workers_, rounded ? Digits::float64 : Digits::extended,
                  std::move(hints));
}

// Whether XᵀX will do, apart from a few undecided columns.
bool Passes::features_hold(const Plan& plan) {
  const Index p = moments_.features;
  const bool may_resum = p >= kFewestRefinedFeatures && moments_.targets <= p;
  const double tolerance = problem_.tolerance_of(exposure_.features);
  const auto holds_with = [&](FactorHints hints) {
    solve(plan, std::move(hints));
    // A ridge that needed a scale of its own has left the exposure in another.
    if (solver_->system().scaling.exponent != moments_.scaling.exponent) return false;
    const Index undecided = std::ssize(solver_->factorisation().undecided());
    if (undecided > 0 && (!may_resum || are_too_many(undecided, p))) return false;
    if (!plan.targets_only) features_ = assess_features(*solver_, exposure_);
    return features_.grade == Grade::sound ||
           (features_.grade == Grade::refinable && tolerance > kCoefficientTolerance);
  };
  if (holds_with({std::exchange(factor_, {}), true})) return true;
  if (!may_resum || plan.targets_only) return false;
  // Perhaps a few columns are to blame. One column's residual shows only part of the inverse's
  // norm, but that of an ordinary column is seldom below a quarter of its terms.
  constexpr double kHiddenShare = 8, kOrdinary = 4;
  const double affordable = tolerance / error_per_amplification(exposure_, p);
  return holds_with({.provisional = true, .limit = std::max(kOrdinary, affordable / kHiddenShare)});
}

Flaw Passes::flaw_in_targets(const Plan& plan) {
  errors_ = target_errors(*solver_, exposure_, features_, plan.guess);
  switch (judge_targets(*solver_, errors_)) {
    case Verdict::needs_extended: return Flaw::too_coarse;
    case Verdict::needs_better_guess: return Flaw::poor_guess;
    default: return Flaw::none;
  }
}

// Gives the undecided columns extended precision, and solves with them. Their residuals are
// orthogonal to the other columns, so the errors stay those of the solution without them.
bool Passes::resum_undecided(const Plan& plan) {
  constexpr int kMostRounds = 3;
  const std::vector<Index> columns = solver_->factorisation().undecided();
  const Float64Factor factor = solver_->factorisation().float64_factor();
  Matrix slopes = solver_->factorisation().slopes_of_undecided(workers_);
  std::vector<double> earlier_rss(moments_.targets);
  for (Index t = 0; t < moments_.targets; ++t) earlier_rss[t] = solver_->rss(t);
  resummed_ = true;
  for (int round = 0; round < kMostRounds; ++round) {
    resum_from_residuals(moments_, columns, slopes, problem_.table, problem_.rows, plan.missing,
                         workers_);
    solve(plan, {factor, true});
    if (solver_->factorisation().undecided() != columns) return false;
    const Matrix used =
        std::exchange(slopes, solver_->factorisation().slopes_of_undecided(workers_));
    if (!residuals_are_resolved(used, slopes, columns, exposure_)) continue;
    solve(plan, {factor});
    rss_is_blurred_ = blurs_rss(earlier_rss);
    return judge_targets(*solver_, errors_) == Verdict::sound &&
           (problem_.single_model || !rss_is_blurred_);
  }
  return false;
}

// The resummed columns met y itself, and the others met y - X·guess as it was rounded. That
// rounding enters rss times the part of y that the resummed columns explain, which may dwarf the
// residuals.
bool Passes::blurs_rss(const std::vector<double>& earlier) const {
  const Moments& system = solver_->system();
  for (Index t = 0; t < system.targets; ++t) {
    const double rss = solver_->rss(t), explained = std::max(0.0, earlier[t] - rss);
    const double rounding_of_y = square(kRoundoff) * system.uncentred_square(system.features + t);
    if (2 * std::sqrt(errors_[t].guess * explained) > kRssTolerance * rss + rounding_of_y)
      return true;
  }
  return false;
}

// Takes rss from the residuals themselves, where nothing large is left to cancel.
void Passes::sum_residuals() {
  const Moments& system = solver_->system();
  const Plan plan{system.scaling, Precision::extended, problem_.reading.missing, solver_->coef(),
                  true};
  const Matrix products = cross_products(problem_.table, problem_.rows, plan, workers_).products;
  for (Index t = 0; t < system.targets; ++t) {
    const Extended total = problem_.model.intercept ? products.get(0, 1 + t) : Extended{};
    const Extended rss = products.get(1 + system.features, 1 + t) - total * total / system.weight();
    solver_->set_rss(t, std::max(0.0, rss.hi));
  }
}

}  // namespace fast_ols
