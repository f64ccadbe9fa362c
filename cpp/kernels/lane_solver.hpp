// Solves a small fit in each lane, judges the result, and writes its record.
#pragma once

#include "kernels/lane_null_space.hpp"

namespace fast_ols {
namespace {

template <class Number>
class LaneSolver : LaneSystem<Number> {
  using System = LaneSystem<Number>;
  using System::columns, System::fields, System::job, System::p, System::packed, System::ridge;
  using System::has_constant, System::leverage_of_mean, System::sound, System::weight;
  using System::lift, System::note, System::set_note, System::write;

 public:
  FAST_OLS_INLINE LaneSolver(const SmallFits& given, Index first_slot) : System(given, first_slot) {
    describe_features();
    if (job.twice_decayed.hi) find_decayed_freedom();
    const LaneNullSpace<Number> null(*this, inverse_norm_);
    for (Index t = 0; t < packed.targets; ++t) describe_target(t, null);
    for (Index j = 0; !job.intercept && j < p; ++j) write(fields.centre + j, Doubles{});
    set_note(LaneNotes::kInterceptDetermined, count_of(~null.frees_intercept()));
    set_note(LaneNotes::kSound, count_of(sound));
  }

 private:
  // The tests are those of core/solve/judge.cpp and `is_surely_independent`, with traces for norms.
  FAST_OLS_INLINE void describe_features() {
    const LaneTolerances& tolerances = job.tolerances;
    Doubles exposed{}, trace{};
    for (Index j = 1; j <= p; ++j) {
      exposed = fused(columns[j].inverse, columns[j].exposure, exposed);
      trace = fused(columns[j].inverse, columns[j].square, trace);
    }
    // Bounds on the largest eigenvalues of the scaled system and of its inverse.
    const Doubles others = larger(this->rank - 1, Doubles{}), one = splat(1.0);
    const Doubles norm = 1 + square_root(2 * this->correlations * others / (others + 1));
    inverse_norm_ = larger(trace - others / norm, one);
    const double terms = static_cast<double>(p + 1), noise = tolerances.noise;
    squared_gain_ = larger(exposed, one) * inverse_norm_ * (terms * noise * noise);
    variance_error_ = exposed * (noise * __builtin_sqrt(terms));
    const Doubles blur = tolerances.margin * inverse_norm_ * this->rounding_share;
    sound &= (variance_error_ <= tolerances.variances) & (blur < 1);

    if (job.intercept) {
      has_constant = ~Integers{};
    } else {
      // The share of a column of ones that the features leave unexplained.
      const Doubles left = rounded(lift(one) - leverage_of_mean / this->inverse_weight);
      const double sure = tolerances.sure_share * tolerances.resolution;
      if constexpr (System::kExtended)
        has_constant |= (size_of(left) <= sure * sure) & (ridge == 0);
      sound &= has_constant | (left > blur + tolerances.margin * (variance_error_ + noise));
    }
    const Doubles parameters = this->rank + static_cast<double>(job.intercept);
    const Doubles freedom = this->read(fields.n_obs) - parameters;
    inverse_freedom_ = freedom > 0 ? 1 / freedom : splat(__builtin_nan(""));
    interpolates_ = (note(LaneNotes::kRows) <= parameters) & (ridge == 0);
    write(fields.rank, parameters);
    write(fields.condition, square_root(norm * inverse_norm_));
    write(fields.holds_constant, count_of(has_constant));
  }

  // See core/many/decay.hpp. The trace is summed over the features' residuals, which are
  // orthogonal.
  FAST_OLS_INLINE void find_decayed_freedom() {
    const View sums = job.twice_decayed;
    const auto given = [&](Index entry) __attribute__((always_inline)) {
      return Access<Number>::read(sums, entry * sums.stride + this->slot);
    };
    const Number of_constant = given(0) * this->inverse_weight;
    Number trace = job.intercept ? of_constant : Number{};
    for (Index j = 1; j <= p; ++j) {
      // Feature j's residual, as a combination of [1, x - centre], goes in the multipliers.
      const Number* own = this->entries_of(j);
      Number constant{};
      for (Index i = 1; i <= j; ++i) {
        columns[i].multiplier = i < j ? -own[i] : lift(splat(1.0));
        const Number origin = job.intercept ? columns[i].offset : lift(-this->centre_of(i));
        constant = less_product(constant, columns[i].multiplier, origin);
      }
      columns[0].multiplier = constant;
      Number square{};
      for (Index a = 0; a <= j; ++a) {
        const Index start = packed.start(a);
        Number earlier{};
        for (Index b = 0; b < a; ++b)
          earlier = fused(given(start + b), columns[b].multiplier, earlier);
        earlier = settled(earlier);
        const Number row =
            settled(fused(given(start + a), columns[a].multiplier, earlier + earlier));
        square = fused(row, columns[a].multiplier, square);
      }
      trace = trace + settled(square) * columns[j].inverse_pivot;
    }
    const Doubles mass = note(LaneNotes::kMass), scale = note(LaneNotes::kWeightScale);
    const Doubles freedom = mass - scale * rounded(trace);
    sound &= interpolates_ | (variance_error_ <= job.tolerances.variances * freedom) |
             (System::kExtended ? ~Integers{} : Integers{});
    set_note(LaneNotes::kFreedom, only(~interpolates_, freedom));
    set_note(LaneNotes::kTotalFreedom, mass - only(has_constant, scale * rounded(of_constant)));
  }

  FAST_OLS_INLINE Doubles scaled_square(const Number* parameters) const {
    Doubles sum{};
    for (Index j = 1; j <= p; ++j) {
      sum = fused(rounded(parameters[j]) * columns[j].square, rounded(parameters[j]), sum);
    }
    return sum;
  }

  FAST_OLS_INLINE void describe_target(Index t, const LaneNullSpace<Number>& null) {
    const LaneTolerances& tolerances = job.tolerances;
    const Index k = packed.targets;
    Number* entries = this->entries_of(1 + p + t);
    const auto& target = columns[1 + p + t];
    const Doubles nan = splat(__builtin_nan(""));
    Doubles terms = target.exposure;
    Number residual = entries[1 + p];
    for (Index j = 1; j <= p; ++j) {
      terms = fused(rounded(entries[j]) * columns[j].exposure, rounded(entries[j]), terms);
      residual = less_product(residual, lift(ridge) * entries[j], entries[j]);
    }
    if (null.is_needed()) null.shorten(entries, target.square);
    const Doubles rss = only(~interpolates_, larger(rounded(residual), Doubles{}));
    const double allowed = tolerances.coefficients * tolerances.coefficients;
    sound &= 2 * squared_gain_ * null.squared_growth() * terms <=
             allowed * larger(scaled_square(entries), target.square);
    sound &= interpolates_ | (tolerances.rss_noise * terms <=
                              tolerances.variances * rss + tolerances.rss_floor * target.uncentred);

    const Doubles norm = square_root(rss), variance = rss * inverse_freedom_;
    Number level = target.offset;
    for (Index j = 1; j <= p; ++j) {
      const auto& column = columns[j];
      level = less_product(level, column.offset, entries[j]);
      const Doubles error = square_root(variance * column.inverse);
      write(fields.coef + (j - 1) * k + t, rounded(entries[j]) + 0.0);  // never -0
      write(fields.stderr_of_coef + (j - 1) * k + t, column.counts & ~column.shared ? error : nan);
    }
    const Doubles total = has_constant ? target.centred : target.square;
    write(fields.residual_norm + t, norm);
    write(fields.r2 + t, total > 0 ? 1 - rss / total : nan);
    const bool intercept = job.intercept;
    const Doubles error =
        square_root(variance) * square_root(1 / weight + rounded(leverage_of_mean));
    write(fields.intercept + t, intercept ? rounded(entries[0]) : Doubles{});
    write(fields.stderr_of_intercept + t,
          intercept ? either(null.frees_intercept(), nan, error) : nan);
    write(fields.level + t, intercept ? this->centre_of(1 + p + t) + rounded(level) : Doubles{});
  }

  Doubles inverse_norm_{}, inverse_freedom_{};
  Doubles squared_gain_{};    // from the size of the terms to the error of the coefficients
  Doubles variance_error_{};  // relative
  Integers interpolates_{};
};

void solve_small(const SmallFits& given) {
  const SmallFits job = given;
  for (Index slot = 0; slot < job.sums.rows; slot += kLanes) {
    if (job.sums.lo) {
      LaneSolver<Pair<Doubles>>(job, slot);
    } else {
      LaneSolver<Doubles>(job, slot);
    }
  }
}

}  // namespace
}  // namespace fast_ols
