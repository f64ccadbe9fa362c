// Matrix products and sums in float64 or double-double, for predictions and for the solver.
#pragma once

#include "kernels/simd.hpp"

namespace fast_ols {
namespace {

template <bool IsExtended, int Lanes>
using NumberOf = std::conditional_t<IsExtended, Pair<Vector<double, Lanes>>, Vector<double, Lanes>>;

template <class Number, int Lanes, int Vectors, int Columns>
FAST_OLS_INLINE void multiply_tile(const Multiplication& job, Index row, Index column) {
  using At = Access<Number>;
  const View result = job.result, left = job.left, right = job.right;
  const Upcoming upcoming = job.upcoming;
  const Index offset = job.upcoming_offset;
  const Index term_step = job.transpose_right ? right.stride : 1;
  const Index column_step = job.transpose_right ? 1 : right.stride;

  Number sums[Columns][Vectors];
  FAST_OLS_UNROLL
  for (int j = 0; j < Columns; ++j) {
    FAST_OLS_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[j][v] = Number{};
  }
  for (Index term = 0; term < left.columns; ++term) {
    if (term < upcoming.count) prefetch(upcoming.pieces[term], offset);
    Number a[Vectors];
    FAST_OLS_UNROLL
    for (int v = 0; v < Vectors; ++v) a[v] = At::read(left, term * left.stride + row + v * Lanes);
    FAST_OLS_UNROLL
    for (int j = 0; j < Columns; ++j) {
      const Number b = At::broadcast(right, term * term_step + (column + j) * column_step);
      FAST_OLS_UNROLL
      for (int v = 0; v < Vectors; ++v) add_product(sums[j][v], a[v], b);
    }
  }
  const Update update = job.update;
  FAST_OLS_UNROLL
  for (int j = 0; j < Columns; ++j) {
    FAST_OLS_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Index at = (column + j) * result.stride + row + v * Lanes;
      const Number sum = settled(sums[j][v]);
      At::write(result, at,
                update == Update::assign ? sum
                : update == Update::add  ? At::read(result, at) + sum
                                         : At::read(result, at) - sum);
    }
  }
}

// Rows from `row` on, in tiles that shrink to fit the rest.
template <bool IsExtended, int Lanes, int Vectors, int Columns>
void multiply_rows(const Multiplication& job, Index row, Index begin, Index end) {
  for (; row + Lanes * Vectors <= job.result.rows; row += Lanes * Vectors) {
    for (Index column = begin; column < end; column += Columns) {
      multiply_tile<NumberOf<IsExtended, Lanes>, Lanes, Vectors, Columns>(job, row, column);
    }
  }
  if (row == job.result.rows) return;
  if constexpr (Vectors > 1) {
    multiply_rows<IsExtended, Lanes, (Vectors + 1) / 2, Columns>(job, row, begin, end);
  } else if constexpr (Lanes > 1) {
    multiply_rows<IsExtended, Lanes / 2, 1, Columns>(job, row, begin, end);
  }
}

template <bool IsExtended, int Vectors, int Columns, int VectorsOfOneColumn>
void multiply_columns(const Multiplication& job) {
  constexpr Index kCachedColumns = 48;
  const Index columns = job.result.columns, tiled = columns - columns % Columns;
  for (Index begin = 0; begin < tiled; begin += kCachedColumns) {
    const Index end = least(begin + kCachedColumns, tiled);
    multiply_rows<IsExtended, kLanes, Vectors, Columns>(job, 0, begin, end);
  }
  if (tiled < columns) {
    multiply_rows<IsExtended, kLanes, VectorsOfOneColumn, 1>(job, 0, tiled, columns);
  }
}

void multiply(const Multiplication& job) {
  if (job.result.lo) return multiply_columns<true, 1, 2, 2>(job);
  // One vector of rows needs more columns to keep the pipeline full.
  if (job.result.rows == kLanes && job.result.columns % 12 == 0) {
    return multiply_rows<false, kLanes, 1, 12>(job, 0, 0, job.result.columns);
  }
  multiply_columns<false, kRegisters == 32 ? 4 : 3, 4, 8>(job);
}

template <int Lanes>
FAST_OLS_INLINE void add_column(const View& total, const View& part, Index j, Index i) {
  using At = Access<NumberOf<true, Lanes>>;
  for (; i + Lanes <= total.rows; i += Lanes) {
    const Index at = j * total.stride + i;
    // Columns are too short for the hardware to see the next one coming.
    prefetch(total.hi + at, 2 * total.stride * Index{sizeof(double)});
    prefetch(total.lo + at, 2 * total.stride * Index{sizeof(double)});
    At::write(total, at, At::read(total, at) + At::read(part, j * part.stride + i));
  }
  if constexpr (Lanes > 1) add_column<Lanes / 2>(total, part, j, i);
}

void add(View total, View part) {
  for (Index j = 0; j < total.columns; ++j) add_column<kLanes>(total, part, j, 0);
}

}  // namespace
}  // namespace fast_ols
