// Steps between packing a panel and multiplying it. Their contracts are in kernels.hpp.
#pragma once

#include "kernels/simd.hpp"

namespace fast_ols {
namespace {

constexpr std::int64_t kFractionBits = (std::int64_t{1} << 52) - 1;
constexpr std::int64_t kExponentBias = 1023;

WeightSummary root_weights(View weights) {
  // One logarithm serves a whole panel: exponents add up as integers, and fractions multiply.
  // Each fraction is below 2, so up to 1023 rows cannot overflow.
  Integers positive{}, exponents{};
  Doubles fractions = splat(1.0);
  for (Index i = 0; i < weights.rows; i += kLanes) {
    const Doubles weight = load<Doubles>(weights.hi + i);
    const Doubles root = square_root(weight);
    const Integers counts = root > 0;
    store(weights.hi + i, root);
    if (weights.lo) {
      const Pair<Doubles> square = exact_product(root, root);
      store(weights.lo + i, counts ? ((weight - square.hi) - square.lo) / (2 * root) : Doubles{});
    }
    const Integers bits = reinterpret_cast<Integers>(counts ? root : splat(1.0));
    positive -= counts;
    exponents += (bits >> 52) - kExponentBias;
    fractions *= reinterpret_cast<Doubles>((bits & kFractionBits) | kExponentBias << 52);
  }
  double fraction = 1;
  for (int lane = 0; lane < kLanes; ++lane) fraction *= fractions[lane];
  const double exponent = static_cast<double>(sum_lanes(exponents));
  return {sum_lanes(positive), 2 * (__builtin_log(fraction) + exponent * __builtin_log(2.0))};
}

Index drop_missing(View panel) {
  Integers dropped{};
  for (Index i = 0; i < panel.rows; i += kLanes) {
    Integers missing{};
    for (Index j = 0; j < panel.columns; ++j) {
      const Doubles value = load<Doubles>(&panel(i, j));
      const Integers absent = value != value;
      missing |= absent;
      store(&panel(i, j), reinterpret_cast<Integers>(value) & ~absent);
    }
    const Doubles weight = load<Doubles>(&panel(i));
    store(&panel(i), (missing & (weight > 0)) ? weight * 0 : weight);
    dropped -= missing;
  }
  return sum_lanes(dropped);
}

template <class Number, bool Weighted>
bool centre_column(const View column, double centre, const View factor) {
  Integers inexact{};
  for (Index i = 0; i < column.rows; i += kLanes) {
    const Doubles value = load<Doubles>(column.hi + i);
    Number shifted;
    if constexpr (std::is_same_v<Number, Doubles>) {
      shifted = value - centre;
    } else {
      shifted = exact_sum(value, splat(-centre));
    }
    if constexpr (Weighted) shifted = shifted * Access<Number>::read(factor, i);
    if constexpr (!std::is_same_v<Number, Doubles>) inexact |= shifted.lo != 0;
    Access<Number>::write(column, i, shifted);
  }
  return sum_lanes(inexact) != 0;
}

bool centre_rows(View values, const double* centre, View factor) {
  const bool weighted = factor.rows > 0;
  const auto centre_one =
      values.lo
          ? (weighted ? centre_column<Pair<Doubles>, true> : centre_column<Pair<Doubles>, false>)
          : (weighted ? centre_column<Doubles, true> : centre_column<Doubles, false>);
  bool inexact = false;
  for (Index j = 0; j < values.columns; ++j) {
    if (weighted || centre[j] != 0)
      inexact |= centre_one(values.column_range(j, 1), centre[j], factor);
  }
  for (Index j = 0; inexact && !weighted && j < values.columns; ++j) {
    if (centre[j] == 0)
      __builtin_memset(values.lo + j * values.stride, 0, values.rows * sizeof(double));
  }
  return inexact;
}

template <class V = Doubles, int Vectors = 4>
void centre_strip(View strip, const double* centre, const double* factor, double* totals,
                  double* squares) {
  constexpr Index kWidth = sizeof(V) / sizeof(double), kStep = Vectors * kWidth;
  Index t = 0;
  for (; t + kStep <= strip.rows; t += kStep) {
    V centres[Vectors], sums[Vectors] = {}, products[Vectors] = {};
    for (int v = 0; v < Vectors; ++v) centres[v] = load<V>(centre + t + v * kWidth);
    for (Index i = 0; i < strip.columns; ++i) {
      const double root = factor[i];
      FAST_OLS_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const V value = (load<V>(&strip(t + v * kWidth, i)) - centres[v]) * root;
        store(&strip(t + v * kWidth, i), value);
        sums[v] = fused(value, value, sums[v]);
        products[v] = fused(value, splat<V>(root), products[v]);
      }
    }
    for (int v = 0; v < Vectors; ++v) {
      store(totals + t + v * kWidth, load<V>(totals + t + v * kWidth) + products[v]);
      store(squares + t + v * kWidth, load<V>(squares + t + v * kWidth) + sums[v]);
    }
  }
  if constexpr (kStep > 1) {
    centre_strip<double, 1>(strip.row_range(t, strip.rows - t), centre + t, factor, totals + t,
                            squares + t);
  }
}

void norm_bounds(View values, double* bounds) {
  for (Index j = 0; j < values.columns; ++j) {
    Doubles squares[kRowMultiple / kLanes] = {};
    for (Index i = 0; i < values.rows; i += kRowMultiple) {
      FAST_OLS_UNROLL
      for (Index part = 0; part < kRowMultiple / kLanes; ++part) {
        const Doubles value = load<Doubles>(&values(i + part * kLanes, j));
        squares[part] = fused(value, value, squares[part]);
      }
    }
    for (Index part = 1; part < kRowMultiple / kLanes; ++part) squares[0] += squares[part];
    // The floor stands for squares that underflowed.
    bounds[j] = __builtin_sqrt(sum_lanes(squares[0]) + 0x1p-1022);
  }
}

}  // namespace
}  // namespace fast_ols
