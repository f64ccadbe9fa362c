// Copies a user's cells into a column-major float64 panel. Only this file knows dtypes.
#pragma once

#include "kernels/simd.hpp"

namespace fast_ols {
namespace {

// Each reader turns the cell at an offset into a double. Loads go through memcpy, so that
// unaligned data is legal.
template <class T>
struct Native {
  static constexpr Index kSize = sizeof(T);
  FAST_OLS_INLINE static double read(const char* data, Index at) {
    return static_cast<double>(load<T>(data + at));
  }
};

// numpy counts any nonzero byte as True.
struct Boolean {
  static constexpr Index kSize = 1;
  FAST_OLS_INLINE static double read(const char* data, Index at) { return data[at] != 0; }
};

struct Bit {
  static constexpr Index kSize = 1;
  FAST_OLS_INLINE static double read(const char* data, Index at) {
    return (data[at >> 3] >> (at & 7)) & 1;
  }
};

struct Half {
  static constexpr Index kSize = 2;
  FAST_OLS_INLINE static double read(const char* data, Index at) {
    // Moved to float32's bit positions, a half is right but for the exponent's bias.
    const std::uint32_t bits = load<std::uint16_t>(data + at);
    const std::uint32_t infinite = (bits & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
    const std::uint32_t moved = (bits & 0x8000) << 16 | (bits & 0x7fff) << 13 | infinite;
    return static_cast<double>(load<float>(&moved)) * 0x1p112;
  }
};

template <class Reader>
struct Swapped {
  FAST_OLS_INLINE static double read(const char* data, Index at) {
    char bytes[Reader::kSize];
    for (Index i = 0; i < Reader::kSize; ++i) bytes[i] = data[at + Reader::kSize - 1 - i];
    return Reader::read(bytes, 0);
  }
};

struct PackJob {
  Cells cells;
  const Index* order;
  const double* centre;
  const double* factor;
  View out;

  FAST_OLS_INLINE Index row_offset(Index i) const {
    return cells.offset + (order ? order[i] : i) * cells.row_stride;
  }
};

// Any strides. The compiler vectorises the loop for adjacent rows.
template <class Reader, Index AdjacentStride = 0>
void pack_by_column(const PackJob job, Index first_row) {
  for (Index j = 0; j < job.out.columns; ++j) {
    double* __restrict out = job.out.column(j);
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
template <class Reader>
Index pack_by_row(const PackJob job) {
  const View out = job.out;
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
void pack_rare(const PackJob& job) {
  if (job.cells.byte_swapped) return pack_by_column<Swapped<Reader>>(job, 0);
  pack_by_column<Reader>(job, 0);
}

template <class Reader>
void pack_common(const PackJob& job) {
  if (job.cells.byte_swapped) return pack_rare<Reader>(job);
  if (job.cells.row_stride == Reader::kSize && !job.order) {
    return pack_by_column<Reader, Reader::kSize>(job, 0);
  }
  const bool adjacent_columns = job.cells.column_stride == Reader::kSize && job.out.columns > 1;
  const Index done = adjacent_columns ? pack_by_row<Reader>(job) : 0;
  if (done < job.out.rows) pack_by_column<Reader>(job, done);
}

void pack(const Cells& cells, const Index* order, const double* centre, const double* factor,
          View out) {
  const PackJob job{cells, order, centre, factor, out};
  switch (cells.type) {
    case Scalar::float64: return pack_common<Native<double>>(job);
    case Scalar::float32: return pack_common<Native<float>>(job);
    case Scalar::float16: return pack_rare<Half>(job);
    case Scalar::long_double: return pack_rare<Native<long double>>(job);
    case Scalar::int8: return pack_common<Native<std::int8_t>>(job);
    case Scalar::int16: return pack_common<Native<std::int16_t>>(job);
    case Scalar::int32: return pack_common<Native<std::int32_t>>(job);
    case Scalar::int64: return pack_common<Native<std::int64_t>>(job);
    case Scalar::uint8: return pack_common<Native<std::uint8_t>>(job);
    case Scalar::uint16: return pack_common<Native<std::uint16_t>>(job);
    case Scalar::uint32: return pack_common<Native<std::uint32_t>>(job);
    case Scalar::uint64: return pack_common<Native<std::uint64_t>>(job);
    case Scalar::boolean: return pack_common<Boolean>(job);
    case Scalar::bit: return pack_by_column<Bit>(job, 0);
  }
}

}  // namespace
}  // namespace fast_ols
