// Solves a small system of normal equations in each lane, and judges the result. It decides no
// rank: beyond constant columns, a fit that might have a dependence is left to the core.
#pragma once

#include "kernels/simd.hpp"

namespace fast_ols {
namespace {

FAST_OLS_INLINE Doubles rounded(Doubles value) { return value; }
FAST_OLS_INLINE Doubles rounded(Pair<Doubles> value) { return value.hi; }
FAST_OLS_INLINE Doubles larger(Doubles a, Doubles b) { return a > b ? a : b; }
FAST_OLS_INLINE Doubles count_of(Integers mask) { return mask ? splat(1.0) : Doubles{}; }
FAST_OLS_INLINE Doubles only(Integers mask, Doubles value) { return mask ? value : Doubles{}; }
FAST_OLS_INLINE Pair<Doubles> only(Integers mask, Pair<Doubles> value) {
  return {only(mask, value.hi), only(mask, value.lo)};
}

// c - a * b
FAST_OLS_INLINE Doubles less_product(Doubles c, Doubles a, Doubles b) { return fused(-a, b, c); }
FAST_OLS_INLINE Pair<Doubles> less_product(Pair<Doubles> c, Pair<Doubles> a, Pair<Doubles> b) {
  return c - loose_product(a, b);
}

template <class Number>
class LaneSolver {
 public:
  FAST_OLS_INLINE LaneSolver(const SmallFits& job, Index slot)
      : job_(job),
        packed_(job.packed),
        p_(packed_.features),
        fields_(p_, packed_.targets),
        slot_(slot),
        system_(reinterpret_cast<Number*>(job.work)),
        columns_(reinterpret_cast<Column*>(system_ + packed_.size())),
        ridge_(load<Doubles>(job.ridge + slot)) {
    centre();
    eliminate();
    describe_features();
    for (Index t = 0; t < packed_.targets; ++t) describe_target(t);
    for (Index j = 0; !job.intercept && j < p_; ++j) write(fields_.centre + j, Doubles{});
    store(job.sound + slot, count_of(sound_));
  }

 private:
  // Of one column of [1, X, y].
  struct Column {
    Number offset;                       // of its mean from its centre
    Number multiplier;                   // scratch, for the step in hand
    Doubles centred, uncentred, square;  // `square` is the system's diagonal
    Doubles exposure;                    // what its rounding errors are proportional to
    Doubles scale;                       // 1 / square
    Doubles inverse;                     // the diagonal of the system's inverse
    Integers counts;                     // not void
  };
  static_assert(sizeof(Column) <= SmallFits::kVectorsPerColumn * sizeof(Doubles));

  FAST_OLS_INLINE static Number lift(Doubles value) {
    if constexpr (std::is_same_v<Number, Doubles>) {
      return value;
    } else {
      return {value, Doubles{}};
    }
  }

  FAST_OLS_INLINE Doubles read(Index field) const {
    return load<Doubles>(&job_.records(slot_, field));
  }
  FAST_OLS_INLINE void write(Index field, Doubles value) const {
    store(&job_.records(slot_, field), value);
  }
  FAST_OLS_INLINE Doubles centre_of(Index j) const { return read(fields_.centre + j - 1); }
  FAST_OLS_INLINE Integers in_range(Doubles value) const {
    return (value >= job_.tolerances.smallest) & (value <= job_.tolerances.largest);
  }

  // Takes the products about the means, or about zero, and leaves the means in row 0.
  FAST_OLS_INLINE void centre() {
    const View sums = job_.sums;
    const auto given = [&](Index entry) __attribute__((always_inline)) {
      return Access<Number>::read(sums, entry * sums.stride + slot_);
    };
    const Number weight = given(0), inverse_weight = lift(splat(1.0)) / weight;
    weight_ = rounded(weight);
    sound_ = in_range(weight_);
    for (Index j = 1; j < packed_.columns(); ++j) {
      const Index start = packed_.start(j), last = packed_.earlier(j);
      Number* entries = system_ + start;
      Column& column = columns_[j];
      const Number sum = given(start), summed = given(start + last);
      column.offset = sum * inverse_weight;
      for (Index i = 1; i < last; ++i) {
        entries[i] = less_product(given(start + i), columns_[i].offset, sum);
      }
      Number square = less_product(summed, column.offset, sum);
      const Number mean = entries[0] = lift(centre_of(j)) + column.offset;
      column.exposure = rounded(summed);
      column.centred = rounded(square);
      column.uncentred = column.centred + weight_ * rounded(mean) * rounded(mean);
      const Doubles unit = splat(j <= p_ ? job_.stored_unit[j - 1] : 0);
      const Doubles rounding = unit * unit * column.uncentred;
      if (!job_.intercept) {
        if (j <= p_) has_constant_ |= (column.exposure <= rounding) & (column.uncentred > 0);
        column.multiplier = -(mean * weight);
        for (Index i = 1; i < last; ++i) {
          entries[i] = less_product(entries[i], columns_[i].multiplier, mean);
        }
        square = less_product(square, column.multiplier, mean);
        column.exposure += column.uncentred;
      }
      const Doubles size = column.exposure + column.uncentred;
      const Integers zero = (size == 0) & (rounded(mean) == 0);
      sound_ &= job_.tolerances.zeros_are_exact ? in_range(size) | zero : in_range(size);
      if (j <= p_) {
        square = square + lift(ridge_);
        column.exposure += ridge_;
      }
      entries[last] = square;
      column.square = rounded(square);
      if (j <= p_) measure(column, j, rounding);
    }
    sound_ &= (ridge_ == 0) | in_range(ridge_);
  }

  // Adds a feature to the bounds on the system's norm and on the stored values' rounding.
  FAST_OLS_INLINE void measure(Column& column, Index j, Doubles rounding) {
    column.counts = column.exposure > rounding;
    column.scale = only(column.counts, 1 / column.square);
    rank_ += count_of(column.counts);
    const double resolution = job_.tolerances.resolution;
    rounding_share_ += 2 * (rounding * column.scale + resolution * resolution);
    const Number* entries = system_ + packed_.start(j);
    for (Index i = 1; i < j; ++i) {
      const Doubles product = rounded(entries[i]);
      correlations_ += (product * columns_[i].scale) * (product * column.scale);
    }
  }

  // An LDLT that substitutes back as it goes. After step j, each later column holds its regression
  // on the features up to j, with the intercept of that in row 0, and its residual's products.
  FAST_OLS_INLINE void eliminate() {
    for (Index j = 1; j <= p_; ++j) {
      const Number* own = system_ + packed_.start(j);
      Column& column = columns_[j];
      sound_ &= (rounded(own[j]) > 0) | ~column.counts;
      const Number inverse = only(column.counts, lift(splat(1.0)) / own[j]);
      column.inverse = rounded(inverse);
      column.multiplier = Number{};
      for (Index i = 0; i < j; ++i) {
        columns_[i].multiplier = own[i];
        Doubles& sum = i ? columns_[i].inverse : leverage_of_mean_;
        sum = fused(rounded(own[i]) * column.inverse, rounded(own[i]), sum);
      }
      for (Index later = j + 1; later < packed_.columns(); ++later) {
        Number* entries = system_ + packed_.start(later);
        const Index last = packed_.earlier(later);
        const Number product = columns_[later].multiplier = entries[j];
        const Number slope = product * inverse;
        for (Index i = 0; i < last; ++i) {
          entries[i] = less_product(entries[i], columns_[i].multiplier, slope);
        }
        entries[last] = less_product(entries[last], product, slope);
        entries[j] = slope;
      }
    }
  }

  // The tests are those of core/solve/judge.cpp and `is_surely_independent`, with traces for norms.
  FAST_OLS_INLINE void describe_features() {
    const LaneTolerances& tolerances = job_.tolerances;
    Doubles exposed{}, trace{};
    for (Index j = 1; j <= p_; ++j) {
      exposed = fused(columns_[j].inverse, columns_[j].exposure, exposed);
      trace = fused(columns_[j].inverse, columns_[j].square, trace);
    }
    // Bounds on the largest eigenvalues of the scaled system and of its inverse.
    const Doubles others = larger(rank_ - 1, Doubles{}), one = splat(1.0);
    const Doubles norm = 1 + square_root(2 * correlations_ * others / (others + 1));
    const Doubles inverse_norm = larger(trace - others / norm, one);
    const double spread = static_cast<double>(p_ + 1), noise = tolerances.noise;
    squared_gain_ = larger(exposed, one) * inverse_norm * (spread * noise * noise);
    const Doubles error = exposed * (noise * __builtin_sqrt(spread));
    const Doubles blur = tolerances.margin * inverse_norm * rounding_share_;
    sound_ &= (error <= tolerances.variances) & (blur < 1);

    if (job_.intercept) {
      has_constant_ = ~Integers{};
    } else {
      const Doubles constant_left = 1 - weight_ * leverage_of_mean_;
      const double rounding = spread * 0x1p-53;  // of that difference, which is in float64
      sound_ &=
          has_constant_ | (constant_left > blur + tolerances.margin * (error + noise + rounding));
    }
    const Doubles rank = rank_ + static_cast<double>(job_.intercept);
    const Doubles freedom = read(fields_.n_obs) - rank;
    inverse_freedom_ = freedom > 0 ? 1 / freedom : splat(__builtin_nan(""));
    interpolates_ = (load<Doubles>(job_.rows + slot_) <= rank) & (ridge_ == 0);
    write(fields_.rank, rank);
    write(fields_.condition, square_root(norm * inverse_norm));
    write(fields_.holds_constant, count_of(has_constant_));
  }

  FAST_OLS_INLINE void describe_target(Index t) {
    const LaneTolerances& tolerances = job_.tolerances;
    const Index k = packed_.targets;
    const Number* entries = system_ + packed_.start(1 + p_ + t);
    const Column& target = columns_[1 + p_ + t];
    const Doubles nan = splat(__builtin_nan(""));
    Doubles terms = target.exposure, scaled_coef{};
    Number level = target.offset, residual = entries[1 + p_];
    for (Index j = 1; j <= p_; ++j) {
      const Doubles slope = rounded(entries[j]);
      terms = fused(slope * columns_[j].exposure, slope, terms);
      scaled_coef = fused(slope * columns_[j].square, slope, scaled_coef);
      level = less_product(level, columns_[j].offset, entries[j]);
      residual = less_product(residual, lift(ridge_) * entries[j], entries[j]);
    }
    const Doubles rss = only(~interpolates_, larger(rounded(residual), Doubles{}));
    const double allowed = tolerances.coefficients * tolerances.coefficients;
    sound_ &= 2 * squared_gain_ * terms <= allowed * larger(scaled_coef, target.square);
    sound_ &=
        interpolates_ | (tolerances.rss_noise * terms <=
                         tolerances.variances * rss + tolerances.rss_floor * target.uncentred);

    const Doubles norm = square_root(rss), variance = rss * inverse_freedom_;
    for (Index j = 1; j <= p_; ++j) {
      const Doubles error = square_root(variance * columns_[j].inverse);
      write(fields_.coef + (j - 1) * k + t, only(columns_[j].counts, rounded(entries[j])));
      write(fields_.stderr_of_coef + (j - 1) * k + t, columns_[j].counts ? error : nan);
    }
    const Doubles total = has_constant_ ? target.centred : target.square;
    write(fields_.residual_norm + t, norm);
    write(fields_.r2 + t, total > 0 ? 1 - rss / total : nan);
    const bool intercept = job_.intercept;
    write(fields_.intercept + t, intercept ? rounded(entries[0]) : Doubles{});
    write(fields_.stderr_of_intercept + t,
          intercept ? square_root(variance) * square_root(1 / weight_ + leverage_of_mean_) : nan);
    write(fields_.level + t, intercept ? centre_of(1 + p_ + t) + rounded(level) : Doubles{});
  }

  const SmallFits& job_;
  const PackedSums packed_;
  const Index p_;
  const FitFields fields_;
  const Index slot_;
  Number* const system_;
  Column* const columns_;
  const Doubles ridge_;
  Doubles weight_{}, rank_{}, inverse_freedom_{};
  Doubles correlations_{};      // the sum of their squares, over the pairs of features
  Doubles rounding_share_{};    // the sum of each feature's squared rank tolerance over its square
  Doubles leverage_of_mean_{};  // x̄ᵀ·(XᵀX)⁻¹·x̄
  Doubles squared_gain_{};      // from the size of the terms to the error of the coefficients
  Integers sound_{}, has_constant_{}, interpolates_{};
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
