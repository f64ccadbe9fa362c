// Turns squares of cells over in registers.
#pragma once

#include <utility>

#include "kernels/simd.hpp"

namespace fast_ols {
namespace {

// Swaps the runs of `Run` lanes that lie off the diagonal between a and b.
template <int Run, class V, int... Lane>
FAST_OLS_INLINE void swap_runs(V& a, V& b, std::integer_sequence<int, Lane...>) {
  constexpr int kWidth = sizeof...(Lane);
  const V low = shuffle<(Lane & Run ? kWidth + Lane - Run : Lane)...>(a, b);
  b = shuffle<(Lane & Run ? kWidth + Lane : Lane + Run)...>(a, b);
  a = low;
}

template <int Run = 1, class V, int Width>
FAST_OLS_INLINE void transpose_square(V (&rows)[Width]) {
  FAST_OLS_UNROLL
  for (int i = 0; i < Width; ++i) {
    if (!(i & Run))
      swap_runs<Run>(rows[i], rows[i | Run], std::make_integer_sequence<int, Width>{});
  }
  if constexpr (2 * Run < Width) transpose_square<2 * Run>(rows);
}

void transpose(const View& target, const View& source) {
  const View to = target, from = source;
  const Index rows = to.rows - to.rows % kLanes, columns = to.columns - to.columns % kLanes;
  for (Index i = 0; i < rows; i += kLanes) {
    for (Index j = 0; j < columns; j += kLanes) {
      Doubles square[kLanes];
      FAST_OLS_UNROLL
      for (int r = 0; r < kLanes; ++r) square[r] = load<Doubles>(&from(j, i + r));
      transpose_square(square);
      FAST_OLS_UNROLL
      for (int c = 0; c < kLanes; ++c) store(&to(i, j + c), square[c]);
    }
  }
  for (Index i = rows; i < to.rows; ++i) {
    for (Index j = 0; j < columns; ++j) to(i, j) = from(j, i);
  }
  for (Index j = columns; j < to.columns; ++j) {
    for (Index i = 0; i < to.rows; ++i) to(i, j) = from(j, i);
  }
}

}  // namespace
}  // namespace fast_ols
