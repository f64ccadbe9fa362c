// Copies a user's cells into a column-major panel of float64 or float32.
#pragma once

#include "kernels/readers.hpp"

namespace fast_ols {
namespace {

template <class Out>
struct PackJob {
  Cells cells;
  const Index* order;
  const double* centre;
  const double* factor;
  Out out;

  FAST_OLS_INLINE Index row_offset(Index i) const {
    return cells.offset + (order ? order[i] : i) * cells.row_stride;
  }

  template <class Reader>
  void run() const;
  template <class Reader>
  void run_strided() const;
};

FAST_OLS_INLINE void put(double* to, Doubles values) { store(to, values); }
FAST_OLS_INLINE void put(float* to, Doubles values) {
  store(to, __builtin_convertvector(values, Vector<float, kLanes>));
}

// Any strides. The compiler vectorises the loop for adjacent rows.
template <class Reader, Index AdjacentStride = 0, class Out>
void pack_by_column(const PackJob<Out> job, Index first_row) {
  for (Index j = 0; j < job.out.columns; ++j) {
    auto* __restrict out = job.out.column(j);
    const double centre = job.centre[j];
    const Index column = j * job.cells.column_stride;
    for (Index i = first_row; i < job.out.rows; ++i) {
      const Index row = AdjacentStride ? job.cells.offset + i * AdjacentStride : job.row_offset(i);
      out[i] = (Reader::read(job.cells.data, row + column) - centre) * job.factor[i];
    }
  }
}

// Two adjacent cells from each of rows[0], rows[2], rows[4]...
template <class Reader, int Lanes = kLanes>
FAST_OLS_INLINE Vector<double, Lanes> read_pairs(const char* const* rows, Index at) {
  if constexpr (Lanes == 2 && std::is_same_v<Reader, Native<double>>) {
    return load<Vector<double, 2>>(rows[0] + at);
  } else if constexpr (Lanes == 2) {
    return Vector<double, 2>{Reader::read(rows[0], at), Reader::read(rows[0], at + Reader::kSize)};
  } else {
    const auto low = read_pairs<Reader, Lanes / 2>(rows, at);
    const auto high = read_pairs<Reader, Lanes / 2>(rows + Lanes / 2, at);
#if defined(__AVX__)
    if constexpr (Lanes == 4) return _mm256_set_m128d(high, low);
#endif
    Vector<double, Lanes> joined{};
    for (int lane = 0; lane < Lanes / 2; ++lane) {
      joined[lane] = low[lane];
      joined[lane + Lanes / 2] = high[lane];
    }
    return joined;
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
template <class Reader, class Out>
Index pack_by_row(const PackJob<Out> job) {
  const Out out = job.out;
  // Short rows leave too little arithmetic to fetch a whole panel behind, so fetch here as well.
  constexpr Index kLookahead = 4096, kShortRow = 256;
  const Index row_bytes = job.cells.row_stride;
  const Index lookahead_span = !job.order && row_bytes <= kShortRow ? kRowMultiple * row_bytes : 0;
  Index i = 0;
  for (; i + kRowMultiple <= out.rows; i += kRowMultiple) {
    const char* rows[kRowMultiple];
    FAST_OLS_UNROLL
    for (Index r = 0; r < kRowMultiple; ++r) rows[r] = job.cells.data + job.row_offset(i + r);
    for (Index at = 0; at < lookahead_span; at += 64) prefetch(rows[0], at + kLookahead);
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
        put(&out(i + r, j), (interleave<0>(even, odd) - centre[0]) * factor[r / kLanes]);
        put(&out(i + r, j + 1), (interleave<1>(even, odd) - centre[1]) * factor[r / kLanes]);
      }
    };
    for (Index j = 0; j + 2 <= out.columns; j += 2) pack_pair(j);
    if (out.columns % 2) pack_pair(out.columns - 2);
  }
  return i;
}

template <class Out>
template <class Reader>
void PackJob<Out>::run_strided() const {
  pack_by_column<Reader>(*this, 0);
}

template <class Out>
template <class Reader>
void PackJob<Out>::run() const {
  if (cells.row_stride == Reader::kSize && !order) {
    return pack_by_column<Reader, Reader::kSize>(*this, 0);
  }
  const bool adjacent_columns = cells.column_stride == Reader::kSize && out.columns > 1;
  const Index done = adjacent_columns ? pack_by_row<Reader>(*this) : 0;
  if (done < out.rows) pack_by_column<Reader>(*this, done);
}

template <class Out>
void pack(const Cells& cells, const Index* order, const double* centre, const double* factor,
          Out out) {
  with_reader(PackJob<Out>{cells, order, centre, factor, out});
}

}  // namespace
}  // namespace fast_ols
