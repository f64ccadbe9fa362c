// Copies a user's cells into a column-major panel of float64.
#pragma once

#include "kernels/readers.hpp"

namespace fast_ols {
namespace {

struct PackJob {
  const Cells& cells;
  const Index* order;
  const double* centre;
  const double* factor;
  const View& out;

  template <class Reader>
  void run() const;
  template <class Reader>
  void run_strided() const;
};

// Any strides. The compiler vectorises the loop for adjacent rows.
template <class Reader, Index AdjacentStride = 0>
void pack_by_column(const PackJob& job, Index first_row) {
  // A DataFrame makes a call for each column, which copying these structures whole would stall.
  const char* data = job.cells.data;
  const Index offset = job.cells.offset, down = job.cells.row_stride,
              across = job.cells.column_stride;
  const Index rows = job.out.rows, columns = job.out.columns, *order = job.order;
  const double* factor = job.factor;
  for (Index j = 0; j < columns; ++j) {
    auto* __restrict out = job.out.column(j);
    const double centre = job.centre[j];
    const Index start = offset + j * across;
    // Too many columns to have been fetched beforehand, and too short for the hardware to follow.
    constexpr Index kManyColumns = 256, kLookahead = 4096;
    if (AdjacentStride && columns > kManyColumns) {
      const Index bytes = rows * AdjacentStride;
      prefetch_range(data, start + (kLookahead / (bytes + 1) + 1) * across, bytes + kCacheLine);
    }
    Index i = first_row;
    // The compiler's own vector loop spends too long on its checks for short columns.
    if constexpr (AdjacentStride >= 4) {
      for (; i + kLanes <= rows; i += kLanes) {
        using Own = Vector<typename Reader::Type, kLanes>;
        const Doubles values = converted<Reader>(load<Own>(data + start + i * AdjacentStride));
        store(out + i, (values - centre) * load<Doubles>(factor + i));
      }
    }
    for (; i < rows; ++i) {
      const Index row = AdjacentStride ? i * AdjacentStride : (order ? order[i] : i) * down;
      out[i] = (Reader::read(data, start + row) - centre) * factor[i];
    }
  }
}

// The vectors part(0), part(2), part(4)... side by side, until there are so many lanes.
template <int Lanes, class Part>
FAST_OLS_INLINE Vector<double, Lanes> joined(const Part& part, int row = 0) {
  constexpr int kPartLanes = sizeof(part(0)) / sizeof(double);
  if constexpr (Lanes == kPartLanes) {
    return part(row);
  } else {
    const auto low = joined<Lanes / 2>(part, row),
               high = joined<Lanes / 2>(part, row + Lanes / kPartLanes);
    // Without the intrinsics GCC moves one lane at a time.
#if defined(__AVX512F__)
    if constexpr (Lanes == 8)
      return _mm512_maskz_insertf64x4(0xff, _mm512_castpd256_pd512(low), high, 1);
#endif
#if defined(__AVX__)
    if constexpr (Lanes == 4) return _mm256_set_m128d(high, low);
#endif
    if constexpr (Lanes == 2) return Vector<double, 2>{low, high};
    const Vector<double, Lanes / 2> halves[] = {low, high};
    return load<Vector<double, Lanes>>(halves);
  }
}

// Two adjacent cells from each of rows[0], rows[2], rows[4]...
template <class Reader>
FAST_OLS_INLINE Doubles read_pairs(const char* const* rows, Index at) {
  if constexpr (kConvertsWhole<Reader>) {
    // Moving the bytes of other types as float64 changes none of them.
    constexpr int kPairLanes = 2 * Reader::kSize / sizeof(double);
    const auto pair = [&](int row) { return load<Vector<double, kPairLanes>>(rows[row] + at); };
    return converted<Reader>(joined<kPairLanes * kLanes / 2>(pair));
  } else {
    return joined<kLanes>([&](int row) {
      return Vector<double, 2>{Reader::read(rows[row], at),
                               Reader::read(rows[row], at + Reader::kSize)};
    });
  }
}

// {a[Side], b[Side], a[Side + 2], b[Side + 2]...}
template <int Side>
FAST_OLS_INLINE Doubles interleave(Doubles a, Doubles b) {
#if FAST_OLS_LANES == 2
  return Doubles{a[Side], b[Side]};
#elif FAST_OLS_LANES == 4
  return Doubles{a[Side], b[Side], a[Side + 2], b[Side + 2]};
#else
  return Doubles{a[Side],     b[Side],     a[Side + 2], b[Side + 2],
                 a[Side + 4], b[Side + 4], a[Side + 6], b[Side + 6]};
#endif
}

// Adjacent columns: transposes two at a time, a cache line of each. Returns the rows done.
template <class Reader>
Index pack_by_row(const PackJob job) {
  const View out = job.out;
  const Cells cells = job.cells;
  const auto row_offset = [&](Index i) {
    return cells.offset + (job.order ? job.order[i] : i) * cells.row_stride;
  };
  // Short rows leave too little arithmetic to fetch a whole panel behind, so fetch here as well.
  constexpr Index kLookahead = 4096, kShortRow = 256;
  const Index row_bytes = cells.row_stride;
  const Index lookahead_span = !job.order && row_bytes <= kShortRow ? kRowMultiple * row_bytes : 0;
  // The hardware cannot follow rows that are listed, or of which only a little is used.
  const Index used_bytes = out.columns * Reader::kSize;
  const bool scattered = (job.order || row_bytes > 4 * used_bytes) && used_bytes <= kLookahead / 4;
  const Index scattered_rows = scattered ? out.rows : 0;
  Index i = 0;
  for (; i + kRowMultiple <= out.rows; i += kRowMultiple) {
    const char* rows[kRowMultiple];
    FAST_OLS_UNROLL
    for (Index r = 0; r < kRowMultiple; ++r) rows[r] = cells.data + row_offset(i + r);
    prefetch_range(rows[0], kLookahead, lookahead_span);
    for (Index r = i + 2 * kRowMultiple; r < least(i + 3 * kRowMultiple, scattered_rows); ++r) {
      prefetch_range(cells.data, row_offset(r), used_bytes + kCacheLine);
    }
    Doubles factor[kRowMultiple / kLanes];
    FAST_OLS_UNROLL
    for (Index r = 0; r < kRowMultiple; r += kLanes) {
      factor[r / kLanes] = load<Doubles>(job.factor + i + r);
    }
    const auto pack_pair = [&](Index j) __attribute__((always_inline)) {
      const Doubles centre[2] = {splat(job.centre[j]), splat(job.centre[j + 1])};
      FAST_OLS_UNROLL
      for (Index r = 0; r < kRowMultiple; r += kLanes) {
        const Doubles even = read_pairs<Reader>(rows + r, j * Reader::kSize);
        const Doubles odd = read_pairs<Reader>(rows + r + 1, j * Reader::kSize);
        store(&out(i + r, j), (interleave<0>(even, odd) - centre[0]) * factor[r / kLanes]);
        store(&out(i + r, j + 1), (interleave<1>(even, odd) - centre[1]) * factor[r / kLanes]);
      }
    };
    for (Index j = 0; j + 2 <= out.columns; j += 2) pack_pair(j);
    if (out.columns % 2) pack_pair(out.columns - 2);
  }
  return i;
}

template <class Reader>
void PackJob::run_strided() const {
  pack_by_column<Reader>(*this, 0);
}

template <class Reader>
void PackJob::run() const {
  if (cells.row_stride == Reader::kSize && !order) {
    return pack_by_column<Reader, Reader::kSize>(*this, 0);
  }
  const bool adjacent_columns = cells.column_stride == Reader::kSize && out.columns > 1;
  const Index done = adjacent_columns ? pack_by_row<Reader>(*this) : 0;
  if (done < out.rows) pack_by_column<Reader>(*this, done);
}

void pack(const Cells& cells, const Index* order, const double* centre, const double* factor,
          const View& out) {
  with_reader(PackJob{cells, order, centre, factor, out});
}

}  // namespace
}  // namespace fast_ols
