// Cross-products summed from a fixed row to each other row. A window is one of each direction.
#pragma once

#include "kernels/lane_jobs.hpp"
#include "kernels/simd.hpp"

namespace fast_ols {
namespace {

// Lane i takes lane i - Distance, or zero if there is none.
template <int Distance, int... Lane>
FAST_OLS_INLINE Doubles shifted(Doubles value) {
  if constexpr (sizeof...(Lane) < kLanes) {
    constexpr int from = static_cast<int>(sizeof...(Lane)) - Distance;
    return shifted<Distance, Lane..., (from >= 0 && from < kLanes ? from : kLanes)>(value);
  } else {
    return shuffle<Lane...>(value, Doubles{});
  }
}

template <int Distance>
FAST_OLS_INLINE Pair<Doubles> shifted(Pair<Doubles> value) {
  return {shifted<Distance>(value.hi), shifted<Distance>(value.lo)};
}

template <int Distance, class Number>
FAST_OLS_INLINE Number running_sum(Number value) {
  if constexpr (Distance == kLanes || Distance == -kLanes) {
    return value;
  } else {
    return running_sum<2 * Distance>(value + shifted<Distance>(value));
  }
}

FAST_OLS_INLINE Doubles lane_of(Doubles value, int lane) { return splat(value[lane]); }
FAST_OLS_INLINE Pair<Doubles> lane_of(Pair<Doubles> value, int lane) {
  return {splat(value.hi[lane]), splat(value.lo[lane])};
}
FAST_OLS_INLINE Extended first_lane(Doubles value) { return {value[0], 0}; }
FAST_OLS_INLINE Extended first_lane(Pair<Doubles> value) { return {value.hi[0], value.lo[0]}; }

template <class Number, bool Backward>
void sum_along(const RunningSums job) {
  using At = Access<Number>;
  const View panel = job.panel, out = job.out;
  for (Index j = 0, entry = 0; j < panel.columns; ++j) {
    const Index last = job.packed.earlier(j);
    for (Index i = 0; i <= last; ++i, ++entry) {
      const Index left = (i < last ? i : j) * panel.stride, right = j * panel.stride;
      const Number before = At::broadcast(job.total, i + j * job.total.stride);
      // The panel's own sum is kept apart from the total, whose rounding would swallow its terms.
      Number carry{};
      for (Index done = 0; done < panel.rows; done += kLanes) {
        const Index row = Backward ? panel.rows - kLanes - done : done;
        const Number products = At::read(panel, left + row) * At::read(panel, right + row);
        const Number sums = running_sum<(Backward ? -1 : 1)>(products);
        At::write(out, entry * out.stride + row, (sums + carry) + before);
        carry = carry + lane_of(sums, Backward ? 0 : kLanes - 1);
      }
      if (Backward) out.set(panel.rows, entry, first_lane(before));
      job.total.set(i, j, job.total.get(i, j) + first_lane(carry));
    }
  }
}

void running_sums(const RunningSums& job) {
  using Exact = Pair<Doubles>;
  if (job.backward) return job.out.lo ? sum_along<Exact, true>(job) : sum_along<Doubles, true>(job);
  job.out.lo ? sum_along<Exact, false>(job) : sum_along<Doubles, false>(job);
}

template <class Number, class One>
FAST_OLS_INLINE void add_rows_as(const View out, const View a, const Index* a_rows, const View b,
                                 const Index* b_rows) {
  bool consecutive = true;
  for (Index i = 1; i < out.rows; ++i) {
    consecutive &= a_rows[i] == a_rows[0] + i && b_rows[i] == b_rows[0] + i;
  }
  const auto add_at = [&]<class T>(T, Index i, Index j, Index from_a, Index from_b) {
    using At = Access<T>;
    At::write(out, j * out.stride + i,
              At::read(a, j * a.stride + from_a) + At::read(b, j * b.stride + from_b));
  };
  const Index first_a = a_rows[0], first_b = b_rows[0];
  for (Index j = 0; j < out.columns; ++j) {
    if (consecutive) {
      for (Index i = 0; i < out.rows; i += kLanes) add_at(Number{}, i, j, first_a + i, first_b + i);
    } else {
      for (Index i = 0; i < out.rows; ++i) add_at(One{}, i, j, a_rows[i], b_rows[i]);
    }
  }
}

void add_rows(View out, View a, const Index* a_rows, View b, const Index* b_rows) {
  if (out.lo) return add_rows_as<Pair<Doubles>, Extended>(out, a, a_rows, b, b_rows);
  add_rows_as<Doubles, double>(out, a, a_rows, b, b_rows);
}

}  // namespace
}  // namespace fast_ols
