// Carries out a fit's plans, and says what is wrong with each result.
#pragma once

#include "core/fit/plan.hpp"

namespace fast_ols {

// Keeps the latest moments and their solution, which a pass over the targets alone builds on.
class Passes {
 public:
  Passes(const Problem& problem, Workers& workers) : problem_(problem), workers_(workers) {}

  Findings run(const Attempt& plan);

  // What `run` is likely to find, from some of the rows.
  Findings rehearse(const Attempt& plan, Rows sample);

  // Takes the sums of a pass made elsewhere. Returns whether they are sound without any more
  // reading.
  bool accept(Sums sums, const Plan& plan);

  // These two follow a run that found no flaw.
  Moments moments() && { return std::move(moments_); }
  Solution solution() &&;

 private:
  void sum(const Plan& plan, Rows rows);
  void take(Sums sums, const Plan& plan);
  bool is_in_range(const Plan& plan) const;
  bool has_hidden_values() const;
  bool is_off_centre(const Plan& plan) const;
  void solve(const Plan& plan, FactorHints hints);
  bool features_hold(const Plan& plan);
  Flaw flaw_in_targets(const Plan& plan);
  bool resum_undecided(const Plan& plan);
  bool blurs_rss(const std::vector<double>& earlier) const;
  void sum_residuals();
  Findings findings(Flaw flaw) const;

  const Problem& problem_;
  Workers& workers_;
  Moments moments_;
  Exposure exposure_;
  std::optional<Solver> solver_;  // of `moments_`
  Assessment features_;
  std::vector<TargetError> errors_;
  Float64Factor factor_;  // from the last pass, if it can serve the next
  bool resummed_ = false;
  bool rss_is_blurred_ = false;  // by resumming, so that only the residuals can give it
};

}  // namespace fast_ols
