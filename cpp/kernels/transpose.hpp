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

// to[j + i·stride] = from(i, j), as float64 or float32.
template <class T>
void transpose_to(T* to, Index stride, const View& source) {
  const View from = source;
  const Index rows = from.rows - from.rows % kLanes, columns = from.columns - from.columns % kLanes;
  for (Index j = 0; j < columns; j += kLanes) {
    for (Index i = 0; i < rows; i += kLanes) {
      Doubles square[kLanes];
      FAST_OLS_UNROLL
      for (int c = 0; c < kLanes; ++c) square[c] = load<Doubles>(&from(i, j + c));
      transpose_square(square);
      FAST_OLS_UNROLL
      for (int r = 0; r < kLanes; ++r)
        store(to + j + (i + r) * stride, __builtin_convertvector(square[r], Vector<T, kLanes>));
    }
  }
  for (Index j = columns; j < from.columns; ++j) {
    for (Index i = 0; i < rows; ++i) to[j + i * stride] = static_cast<T>(from(i, j));
  }
  for (Index i = rows; i < from.rows; ++i) {
    for (Index j = 0; j < from.columns; ++j) to[j + i * stride] = static_cast<T>(from(i, j));
  }
}

void transpose(const View& to, const View& from) {
  transpose_to(to.hi, to.stride, from.block(0, 0, to.columns, to.rows));
}

}  // namespace
}  // namespace fast_ols
