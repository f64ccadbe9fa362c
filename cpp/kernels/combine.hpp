// X·coef for one target, straight from a user's cells: a panel would double the time.
#pragma once

#include "kernels/readers.hpp"

namespace fast_ols {
namespace {

template <class Reader>
FAST_OLS_INLINE Doubles read_adjacent(const char* data) {
  if constexpr (kConvertsWhole<Reader>) {
    return converted<Reader>(load<Vector<typename Reader::Type, kLanes>>(data));
  }
  Doubles values;
  FAST_OLS_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) values[lane] = Reader::read(data, lane * Reader::kSize);
  return values;
}

struct CombineJob {
  Cells cells;
  Combination sum;

  // Several columns at a time, from `first` on. The compiler vectorises the loop for adjacent rows.
  template <class Reader, Index AdjacentStride = 0, int Columns = 8>
  void by_columns(Index first_row, Index first = 0) const {
    const Cells from = cells;
    const Index rows = sum.rows, step = AdjacentStride ? AdjacentStride : from.row_stride;
    double* __restrict out = sum.out;
    for (; first + Columns <= sum.columns; first += Columns) {
      double centre[Columns], coef[Columns];
      for (int j = 0; j < Columns; ++j) {
        centre[j] = sum.centre[first + j];
        coef[j] = sum.coef[first + j];
      }
      const Index start = from.offset + first * from.column_stride;
      for (Index i = first_row; i < rows; ++i) {
        double total = out[i];
        FAST_OLS_UNROLL
        for (int j = 0; j < Columns; ++j) {
          const double cell = Reader::read(from.data, start + i * step + j * from.column_stride);
          total = fused(cell - centre[j], coef[j], total);
        }
        out[i] = total;
      }
    }
    if constexpr (Columns > 1) by_columns<Reader, AdjacentStride, Columns / 2>(first_row, first);
  }

  // Adjacent columns, at least a vector of them: four rows at a time. Returns the rows done.
  template <class Reader>
  Index by_rows() const {
    constexpr int kRows = 4;
    constexpr Index kLookahead = 2048;
    const Combination to = sum;
    const Index step = cells.row_stride, last = to.columns - kLanes;
    // The last vector overlaps the one before it, so some of its lanes count for nothing.
    Doubles last_coef = load<Doubles>(to.coef + last);
    for (int lane = 0; lane < kLanes - 1 - (to.columns - 1) % kLanes; ++lane) last_coef[lane] = 0;
    const Index ahead = step > 0 ? (kLookahead / (kRows * step) + 1) * kRows * step : kRows * step;
    Index i = 0;
    for (; i + kRows <= to.rows; i += kRows) {
      const char* row = cells.data + cells.offset + i * step;
      Doubles totals[kRows] = {};
      const auto add = [&](Index j, Doubles coef) __attribute__((always_inline)) {
        const Doubles centre = load<Doubles>(to.centre + j);
        FAST_OLS_UNROLL
        for (int r = 0; r < kRows; ++r) {
          const char* at = row + r * step + j * Reader::kSize;
          prefetch(at, ahead);
          totals[r] = fused(read_adjacent<Reader>(at) - centre, coef, totals[r]);
        }
      };
      for (Index j = 0; j < last; j += kLanes) add(j, load<Doubles>(to.coef + j));
      add(last, last_coef);
      store(to.out + i, load<Vector<double, kRows>>(to.out + i) +
                            sum_lanes(totals[0], totals[1], totals[2], totals[3]));
    }
    return i;
  }

  template <class Reader>
  void run_strided() const {
    by_columns<Reader, 0, 1>(0);
  }

  template <class Reader>
  void run() const {
    if (cells.row_stride == Reader::kSize) return by_columns<Reader, Reader::kSize>(0);
    const bool long_rows = cells.column_stride == Reader::kSize && sum.columns >= kLanes;
    by_columns<Reader, 0, 4>(long_rows ? by_rows<Reader>() : 0);
  }
};

void combine(const Cells& cells, const Combination& sum) { with_reader(CombineJob{cells, sum}); }

}  // namespace
}  // namespace fast_ols
