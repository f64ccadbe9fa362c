// The results of many fits: a record of float64 for each, laid out as FitFields says.
#pragma once

#include "core/fit/accumulate.hpp"
#include "core/inference/statistics.hpp"
#include "core/many/levels.hpp"
#include "kernels/lane_jobs.hpp"

namespace fast_ols {

// What there is to say about a fit, as bits of a byte.
enum Finding : std::uint8_t {
  kTooEarly = 1,       // Its group has not yet had min_obs rows.
  kBelowMinObs = 2,    // for any other reason
  kTooFewRows = 4,     // for its parameters
  kDependent = 8,      // Its rank is below its parameters.
  kNotLeastNorm = 16,  // although that was asked for
  kIllConditioned = 32
};

// What is known of a fit before it is solved.
struct PendingFit {
  Index record;
  Index rows = 0;     // that have weight
  Index n_obs = 0;    // unless weights are frequencies
  Index lacking = 0;  // parameters, as levels.hpp counts them
  Index next = -1;    // the row to forecast, if any
  bool is_early = false;

  // Under decay:
  bool has_few_recent_rows = false;
  double weight_scale = 1;  // The true weights are this times the ones that were summed.
  double mass = 0;          // the sum of its rows' true decay, without their own weights
};

// What all the fits of a call share.
struct FitSet {
  static constexpr double kOneToSpare = -1;

  const Table& table;
  Reading reading;
  Model model;
  bool frequency;
  double min_obs;  // or kOneToSpare, for one more than a fit's parameters
  // Null for plain numbers. Otherwise whatever a fit's rows do not determine is NaN, since it would
  // depend on the coding, and the model asks for the least norm.
  const Categories* categories;

  double* records = nullptr;
  std::uint8_t* findings = nullptr;  // They start as zeros.
  // A row of predictions for each row of the table, or null. Records then end before `level`.
  double* forecasts = nullptr;
  // Under decay, two numbers for each fit: see decay.hpp.
  double* freedoms = nullptr;
  // With categories and without forecasts, for each fit: its slopes before any became NaN, and its
  // probe.
  double* predictors = nullptr;

  double parameters(const PendingFit& fit) const {
    return static_cast<double>(table.features() + model.intercept - fit.lacking);
  }
  double asked_obs(const PendingFit& fit) const {
    return min_obs == kOneToSpare ? parameters(fit) + 1 : min_obs;
  }
  // A fit with fewer observations is left blank.
  double least_obs(const PendingFit& fit) const {
    return std::max({asked_obs(fit), parameters(fit), 1.0});
  }
  // Slopes that a lasso or a constraint holds at zero lower the rank, and are no dependence.
  bool lacks_rank(const PendingFit& fit, double rank) const {
    return rank < parameters(fit) && !model.selects();
  }
  // After a long gap, a lost rank may only mean that the older rows have become too light.
  bool has_decayed_away(const PendingFit& fit, double rank) const {
    return fit.has_few_recent_rows && lacks_rank(fit, rank);
  }
  void note_findings(const PendingFit& fit, double rank, double condition) const {
    const int found =
        lacks_rank(fit, rank) * kDependent | (condition > kWarnedCondition) * kIllConditioned;
    if (found) findings[fit.record] = static_cast<std::uint8_t>(found);
  }

  FitFields fields() const { return {table.features(), table.targets()}; }
  Index record_size() const { return forecasts ? fields().level : fields().size; }
  double* record(Index place) const { return records + place * record_size(); }
  Index predictor_size() const { return table.features() * (table.targets() + 1) + 1; }
};

// By the solver of one fit. It has no coefficients if no row is usable.
Solution fit_rows(const FitSet& fits, Rows rows, const Reading& reading, Workers& workers);

// NaN throughout, but for the count and a rank of 0.
void write_blank(const FitSet& fits, const PendingFit& pending, double n_obs);

// The solution's model is the set's, with its penalties divided by the pending's weight scale.
void write_solution(const FitSet& fits, const PendingFit& pending, const Solution& solution,
                    Workers& workers);

// Takes a written record's rss and standard errors from a fit of y - X·guess on the same rows.
void rewrite_errors(const FitSet& fits, const PendingFit& pending, const Solution& of_residuals,
                    Workers& workers);

// Finishes a written record of a set with categories. `probe` has one row.
void hide_undetermined(const FitSet& fits, Index place, const View& probe,
                       bool intercept_is_determined);

}  // namespace fast_ols
