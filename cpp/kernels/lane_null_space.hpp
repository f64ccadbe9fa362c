// What follows from the dependent features of an eliminated LaneSystem: which parameters are still
// determined, and the slopes of least norm. It keeps to the rules of core/solve/least_norm.cpp, and
// leaves a fit to that file wherever they would need more than their plainest case.
#pragma once

#include "kernels/lane_system.hpp"

namespace fast_ols {
namespace {

// A null vector is a change of [intercept, slopes] that leaves the fitted values alone. That of a
// dependent feature takes the place of its regression: the same entries, and -1 for itself.
template <class Number>
class LaneNullSpace {
 public:
  using System = LaneSystem<Number>;

  // `inverse_norm` bounds that of the independent features' system, with a unit diagonal.
  FAST_OLS_INLINE LaneNullSpace(System& system, Doubles inverse_norm)
      : system_(system),
        job_(system.job),
        columns_(system.columns),
        is_needed_(job_.least_norm && in_any_lane(system.has_dependence)) {
    if (job_.probes.hi) start_probe();
    for (Index j = 1; is_needed_ && j <= system.p; ++j) {
      if (in_any_lane(columns_[j].dependent)) add_vector(j, inverse_norm);
    }
    if (job_.probes.hi) finish_probe();
  }

  FAST_OLS_INLINE bool is_needed() const { return is_needed_; }
  FAST_OLS_INLINE Integers frees_intercept() const { return frees_intercept_; }

  // The step to the least norm mixes the slopes of the features that take part, so it can enlarge
  // their squared errors by the ratio of those features' squares.
  FAST_OLS_INLINE Doubles squared_growth() const {
    return larger(largest_square_ * largest_scale_, splat(1.0));
  }

  // Takes a target's [intercept, slopes] to the least norm. `square` is that target's.
  FAST_OLS_INLINE void shorten(Number* parameters, Doubles square) const {
    for (Index j = 1; j <= system_.p; ++j) {
      const Integers dependent = columns_[j].dependent;
      if (!in_any_lane(dependent)) continue;
      remove_along(j, parameters, dependent);
    }
    Doubles cost{};
    for (Index j = 1; j <= system_.p; ++j) {
      cost += only(columns_[j].dependent, size_of(rounded(parameters[j])) * columns_[j].misfit);
    }
    const double affordable = job_.tolerances.step_cost;
    system_.sound &= ~system_.has_dependence | (cost * cost <= affordable * affordable * square);
  }

 private:
  FAST_OLS_INLINE void add_vector(Index j, Doubles inverse_norm) {
    const Doubles certain = system_.allowance(j), possible = certain * square_root(inverse_norm);
    clear_leaks(j, certain, possible, inverse_norm);
    if (job_.intercept) judge_constant(j, certain, possible);
    if (job_.probes.hi) add_to_probe(j, certain);
    orthogonalise(j);
  }

  // Rounding leaks unrelated features into a regression. Each must be a leak or a part, surely.
  FAST_OLS_INLINE void clear_leaks(Index j, Doubles certain, Doubles possible,
                                   Doubles inverse_norm) {
    const LaneTolerances& tolerances = job_.tolerances;
    auto& column = columns_[j];
    Number* vector = system_.entries_of(j);
    const Doubles below = tolerances.sure_share * certain, above = tolerances.margin * possible;
    Integers settled = ~Integers{}, has_part{};
    Doubles terms = column.square, leaks{};
    for (Index i = 1; i < j; ++i) {
      const Doubles term = rounded(vector[i]) * rounded(vector[i]) * columns_[i].square;
      const Integers is_part = column.dependent & (term > above * above);
      settled &= is_part | (term <= below * below);
      has_part |= is_part;
      terms += term;
      leaks += only(~is_part, term);
      vector[i] = only(is_part, vector[i]);
      columns_[i].shared |= is_part;
      note_scale(i, is_part);
    }
    vector[j] = System::lift(-count_of(column.dependent));
    note_scale(j, column.dependent);
    if constexpr (!System::kExtended) {
      // A known relation is not the fit's own regression, and must be as good as that.
      settled &= column.misfit * column.misfit * inverse_norm * squared_growth() <=
                 tolerances.coefficients * tolerances.coefficients * column.square;
    }
    system_.sound &= ~column.dependent | (settled & has_part);
    // From here on, how far a unit step along the vector moves the fit.
    column.misfit += square_root(static_cast<double>(j) * (leaks + 0x1p-106 * terms));
  }

  FAST_OLS_INLINE void note_scale(Index j, Integers takes_part) {
    largest_square_ = larger(only(takes_part, columns_[j].square), largest_square_);
    largest_scale_ = larger(only(takes_part, columns_[j].scale), largest_scale_);
  }

  // Finds the vector's entry for the intercept, and whether that is more than rounding.
  FAST_OLS_INLINE void judge_constant(Index j, Doubles certain, Doubles possible) {
    Number* vector = system_.entries_of(j);
    Number constant{};
    Doubles offsets{}, parts{};
    for (Index i = 1; i <= j; ++i) {
      const Integers is_part = rounded(vector[i]) != 0;
      constant = less_product(constant, vector[i], system_.mean_of(i));
      offsets += only(is_part, columns_[i].uncentred * columns_[i].scale);
      parts += count_of(is_part);
    }
    vector[0] = constant;
    // The rule has the sum of the roots of `offsets`' terms, which lies between these two bounds.
    const Doubles size = rounded(constant) * rounded(constant) * system_.weight;
    const Doubles below = job_.tolerances.sure_share * certain;
    const Doubles above = job_.tolerances.margin * possible;
    const Integers is_real = size > above * above * offsets * parts;
    system_.sound &= ~columns_[j].dependent | is_real | (size <= below * below * offsets);
    frees_intercept_ |= columns_[j].dependent & is_real;
  }

  FAST_OLS_INLINE Number dot_with(Index j, const Number* other) const {
    const Number* vector = system_.entries_of(j);
    Number sum{};
    for (Index i = 1; i <= j; ++i) sum = fused(vector[i], other[i], sum);
    return settled(sum);
  }

  // `multiplier` holds the inverse of each finished vector's square.
  FAST_OLS_INLINE void remove_along(Index j, Number* other, Integers lanes) const {
    const Number* vector = system_.entries_of(j);
    const Number step = dot_with(j, other) * columns_[j].multiplier;
    for (Index i = !job_.intercept; i <= j; ++i) {
      other[i] = either(lanes, less_product(other[i], vector[i], step), other[i]);
    }
  }

  FAST_OLS_INLINE void orthogonalise(Index j) {
    Number* vector = system_.entries_of(j);
    const Number before = dot_with(j, vector);
    Number after = before;
    bool has_changed = false;
    for (Index i = 1; i < j; ++i) {
      const Integers both = columns_[i].dependent & columns_[j].dependent;
      if (!in_any_lane(both)) continue;
      remove_along(i, vector, both);
      has_changed = true;
    }
    if (has_changed) after = dot_with(j, vector);
    system_.sound &= ~columns_[j].dependent | (job_.tolerances.noise * rounded(before) <=
                                               job_.tolerances.coefficients * rounded(after));
    columns_[j].multiplier = System::lift(splat(1.0)) / after;
  }

  FAST_OLS_INLINE Doubles probe(Index j) const {
    return load<Doubles>(&job_.probes(system_.slot, j));
  }
  FAST_OLS_INLINE void set_probe(Index j, Doubles value) const {
    store(&job_.probes(system_.slot, j), value);
  }
  FAST_OLS_INLINE Doubles probe_share(Index j, Doubles allowance) const {
    const Doubles noise = allowance / square_root(system_.weight);
    return job_.probe_mix[j - 1] / larger(noise, splat(job_.tolerances.smallest));
  }

  // A void feature is a null vector by itself.
  FAST_OLS_INLINE void start_probe() {
    for (Index j = 1; j <= system_.p; ++j) {
      const Integers is_void = ~(columns_[j].counts | columns_[j].dependent);
      set_probe(j, only(is_void, probe_share(j, columns_[j].tolerance)));
      frees_intercept_ |= is_void & (columns_[j].uncentred > 0);
    }
  }

  FAST_OLS_INLINE void add_to_probe(Index j, Doubles allowance) {
    const Doubles share = only(columns_[j].dependent, probe_share(j, allowance));
    const Number* vector = system_.entries_of(j);
    for (Index i = 1; i <= j; ++i) set_probe(i, fused(share, rounded(vector[i]), probe(i)));
  }

  FAST_OLS_INLINE void finish_probe() {
    Doubles at_mean{};
    for (Index j = 1; job_.intercept && j <= system_.p; ++j) {
      at_mean = fused(probe(j), rounded(columns_[j].offset), at_mean);
    }
    set_probe(0, at_mean);
  }

  System& system_;
  const SmallFits& job_;
  typename System::Column* const columns_;
  const bool is_needed_;
  Integers frees_intercept_{};
  Doubles largest_square_{}, largest_scale_{};  // among the features that take part
};

}  // namespace
}  // namespace fast_ols
