// A small system of normal equations in each vector lane, and its elimination.
//
// The lanes apply the rank rule of core/solve/rank.hpp only where its outcome is sure with a margin
// to spare. Any other fit is marked as unsound, and left to the core.
#pragma once

#include "kernels/lane_jobs.hpp"
#include "kernels/simd.hpp"

namespace fast_ols {
namespace {

FAST_OLS_INLINE Doubles rounded(Doubles value) { return value; }
FAST_OLS_INLINE Doubles rounded(Pair<Doubles> value) { return value.hi; }
FAST_OLS_INLINE Doubles larger(Doubles a, Doubles b) { return a > b ? a : b; }
FAST_OLS_INLINE Doubles size_of(Doubles value) { return larger(value, -value); }
FAST_OLS_INLINE Doubles count_of(Integers mask) { return mask ? splat(1.0) : Doubles{}; }
FAST_OLS_INLINE bool in_any_lane(Integers mask) { return sum_lanes(mask) != 0; }
FAST_OLS_INLINE Doubles either(Integers mask, Doubles a, Doubles b) { return mask ? a : b; }
FAST_OLS_INLINE Pair<Doubles> either(Integers mask, Pair<Doubles> a, Pair<Doubles> b) {
  return {either(mask, a.hi, b.hi), either(mask, a.lo, b.lo)};
}
template <class Number>
FAST_OLS_INLINE Number only(Integers mask, Number value) {
  return either(mask, value, Number{});
}

// c - a * b
FAST_OLS_INLINE Doubles less_product(Doubles c, Doubles a, Doubles b) { return fused(-a, b, c); }
FAST_OLS_INLINE Pair<Doubles> less_product(Pair<Doubles> c, Pair<Doubles> a, Pair<Doubles> b) {
  return c - loose_product(a, b);
}

template <class Number>
struct LaneSystem {
  static constexpr bool kExtended = !std::is_same_v<Number, Doubles>;

  // Of one column of [1, X, y].
  struct Column {
    Number offset;                       // of its mean from its centre
    Number multiplier;                   // scratch, for the step in hand
    Number inverse_pivot;                // zero unless it is independent
    Doubles centred, uncentred, square;  // `square` is the system's diagonal
    Doubles exposure;                    // what its rounding errors are proportional to
    Doubles scale;                       // 1 / square
    Doubles inverse;                     // the diagonal of the system's inverse
    Doubles tolerance;                   // that of the rank rule, once `find_tolerances` has run
    Doubles misfit;                      // the norm of its residual, where it is dependent
    Integers counts;                     // neither void nor, once eliminated, dependent
    Integers dependent;                  // on earlier features, and not void
    Integers shared;                     // independent, but part of a dependence
  };
  static_assert(sizeof(Column) <= SmallFits::kVectorsPerColumn * sizeof(Doubles));

  FAST_OLS_INLINE LaneSystem(const SmallFits& given, Index first_slot)
      : job(given),
        packed(given.packed),
        p(packed.features),
        fields(p, packed.targets),
        slot(first_slot),
        cells(reinterpret_cast<Number*>(given.work)),
        columns(reinterpret_cast<Column*>(cells + packed.size())),
        ridge(note(LaneNotes::kRidge)) {
    centre();
    if (kExtended || job.relations.of_feature || job.probes.hi) find_tolerances();
    eliminate();
  }

  FAST_OLS_INLINE static Number lift(Doubles value) {
    if constexpr (kExtended) {
      return {value, Doubles{}};
    } else {
      return value;
    }
  }

  FAST_OLS_INLINE Number* entries_of(Index j) const { return cells + packed.start(j); }
  FAST_OLS_INLINE Doubles note(Index which) const { return load<Doubles>(&job.notes(slot, which)); }
  FAST_OLS_INLINE void set_note(Index which, Doubles value) const {
    store(&job.notes(slot, which), value);
  }
  FAST_OLS_INLINE Doubles read(Index field) const {
    return load<Doubles>(&job.records(slot, field));
  }
  FAST_OLS_INLINE void write(Index field, Doubles value) const {
    store(&job.records(slot, field), value);
  }
  FAST_OLS_INLINE Doubles centre_of(Index j) const { return read(fields.centre + j - 1); }
  FAST_OLS_INLINE Number mean_of(Index j) const { return lift(centre_of(j)) + columns[j].offset; }

  // The right-hand side of the rank rule, for feature j and its regression on the earlier ones.
  FAST_OLS_INLINE Doubles allowance(Index j) const {
    const Number* own = entries_of(j);
    Doubles sum = columns[j].tolerance;
    for (Index i = 1; i < j; ++i) sum = fused(size_of(rounded(own[i])), columns[i].tolerance, sum);
    return sum;
  }

  const SmallFits& job;
  const PackedSums packed;
  const Index p;
  const FitFields fields;
  const Index slot;
  Number* const cells;
  Column* const columns;
  const Doubles ridge;
  Doubles weight{}, rank{};
  Doubles correlations{};     // the sum of their squares, over the pairs of features
  Doubles rounding_share{};   // the sum of each feature's squared rank tolerance over its square
  Number leverage_of_mean{};  // x̄ᵀ·(XᵀX)⁻¹·x̄
  Number inverse_weight{};
  Integers sound{}, has_constant{}, has_dependence{};

 private:
  FAST_OLS_INLINE Integers in_range(Doubles value) const {
    return (value >= job.tolerances.smallest) & (value <= job.tolerances.largest);
  }

  // Takes the products about the means, or about zero, and leaves the means in row 0.
  FAST_OLS_INLINE void centre() {
    const View sums = job.sums;
    const auto given = [&](Index entry) __attribute__((always_inline)) {
      return Access<Number>::read(sums, entry * sums.stride + slot);
    };
    const Number total = given(0);
    inverse_weight = lift(splat(1.0)) / total;
    weight = rounded(total);
    sound = in_range(weight);
    for (Index j = 1; j < packed.columns(); ++j) {
      const Index start = packed.start(j), last = packed.earlier(j);
      Number* entries = cells + start;
      Column& column = columns[j];
      const Number sum = given(start), summed = given(start + last);
      column.offset = sum * inverse_weight;
      for (Index i = 1; i < last; ++i) {
        entries[i] = less_product(given(start + i), columns[i].offset, sum);
      }
      Number square = less_product(summed, column.offset, sum);
      const Number mean = entries[0] = mean_of(j);
      column.exposure = rounded(summed);
      column.centred = rounded(square);
      column.uncentred = column.centred + weight * rounded(mean) * rounded(mean);
      const Doubles unit = splat(j <= p ? job.stored_unit[j - 1] : 0);
      const Doubles rounding = unit * unit * column.uncentred;
      if (!job.intercept) {
        if (j <= p) has_constant |= (column.exposure <= rounding) & (column.uncentred > 0);
        column.multiplier = -(mean * total);
        for (Index i = 1; i < last; ++i) {
          entries[i] = less_product(entries[i], columns[i].multiplier, mean);
        }
        square = less_product(square, column.multiplier, mean);
        column.exposure += column.uncentred;
      }
      const Doubles size = column.exposure + column.uncentred;
      const Integers zero = (size == 0) & (rounded(mean) == 0);
      sound &= job.tolerances.zeros_are_exact ? in_range(size) | zero : in_range(size);
      if (j <= p) {
        square = square + lift(ridge);
        column.exposure += ridge;
      }
      entries[last] = square;
      column.square = rounded(square);
      if (j <= p) measure(column, j, rounding);
    }
    sound &= (ridge == 0) | in_range(ridge);
  }

  // Adds a feature to the bounds on the system's norm and on the stored values' rounding.
  FAST_OLS_INLINE void measure(Column& column, Index j, Doubles rounding) {
    column.counts = column.exposure > rounding;
    column.dependent = column.shared = Integers{};
    column.scale = only(column.counts, 1 / column.square);
    const double resolution = job.tolerances.resolution;
    rounding_share += 2 * (rounding * column.scale + resolution * resolution);
    const Number* entries = entries_of(j);
    Doubles sum{};
    for (Index i = 1; i < j; ++i) {
      const Doubles product = rounded(entries[i]);
      sum = fused(product * columns[i].scale, product, sum);
    }
    correlations = fused(sum, column.scale, correlations);
  }

  FAST_OLS_INLINE void find_tolerances() {
    for (Index j = 1; j <= p; ++j) {
      Column& column = columns[j];
      column.tolerance = job.stored_unit[j - 1] * square_root(larger(column.uncentred, Doubles{})) +
                         job.tolerances.resolution * square_root(larger(column.square, Doubles{}));
    }
  }

  // Float64 cannot show a dependence. It takes one that is known, where the fit's rows bear it out.
  FAST_OLS_INLINE void take_relation(Index j, Index relation) {
    Number* own = entries_of(j);
    Column& column = columns[j];
    column.misfit = job.relations.misfits[relation] * square_root(weight);
    for (Index i = 1; i < j; ++i) {
      const Doubles slope = splat(job.relations.slopes(i - 1, relation));
      own[i] = lift(only(columns[i].counts, slope));
      if (slope[0] != 0 && in_any_lane(~columns[i].counts)) {
        column.misfit +=
            only(~columns[i].counts, size_of(slope) * square_root(columns[i].exposure));
      }
    }
    column.dependent = column.counts;
    sound &= ~column.counts | (column.misfit <= job.tolerances.sure_share * allowance(j));
  }

  FAST_OLS_INLINE void decide_dependence(Index j) {
    Column& column = columns[j];
    if constexpr (kExtended) {
      const Doubles pivot = size_of(rounded(entries_of(j)[j]));
      const Doubles sure = job.tolerances.sure_share * allowance(j);
      column.dependent = column.counts & (pivot <= sure * sure) & (ridge == 0);
      column.misfit = square_root(pivot);
    } else if (job.relations.of_feature && job.relations.of_feature[j - 1] >= 0) {
      take_relation(j, job.relations.of_feature[j - 1]);
    }
    column.counts &= ~column.dependent;
    has_dependence |= column.dependent;
  }

  // An LDLT that substitutes back as it goes. After step j, each later column holds its regression
  // on the features up to j, with the intercept of that in row 0, and its residual's products.
  FAST_OLS_INLINE void eliminate() {
    for (Index j = 1; j <= p; ++j) {
      decide_dependence(j);
      const Number* own = entries_of(j);
      Column& column = columns[j];
      rank += count_of(column.counts);
      sound &= (rounded(own[j]) > 0) | ~column.counts;
      const Number inverse = only(column.counts, lift(splat(1.0)) / own[j]);
      column.inverse_pivot = inverse;
      column.inverse = rounded(inverse);
      column.multiplier = Number{};
      leverage_of_mean = less_product(leverage_of_mean, own[0] * inverse, -own[0]);
      columns[0].multiplier = own[0];
      for (Index i = 1; i < j; ++i) {
        columns[i].multiplier = own[i];
        columns[i].inverse =
            fused(rounded(own[i]) * column.inverse, rounded(own[i]), columns[i].inverse);
      }
      for (Index later = j + 1; later < packed.columns(); ++later) {
        Number* entries = entries_of(later);
        const Index last = packed.earlier(later);
        const Number product = columns[later].multiplier = entries[j];
        const Number slope = product * inverse;
        for (Index i = 0; i < last; ++i) {
          entries[i] = less_product(entries[i], columns[i].multiplier, slope);
        }
        entries[last] = less_product(entries[last], product, slope);
        entries[j] = slope;
      }
    }
  }
};

}  // namespace
}  // namespace fast_ols
