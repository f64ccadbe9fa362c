// XᵀX for one panel: tiles of dot products held in registers, with the rows along the lanes.
// One tile routine serves float64 and extended precision.
#pragma once

#include "kernels/simd.hpp"

namespace fast_ols {
namespace {

template <class T>
struct RoundedSum {
  using Element = T;
  using V = Vector<T, kLanes * sizeof(double) / sizeof(T)>;
  // The largest tile that leaves a register for each right column and one for a left column.
  static constexpr int kLeft = 4;
  static constexpr int kRight = kRegisters == 32 ? 6 : 3;

  V sum;

  FAST_OLS_INLINE void start(const Products<T>&, Index, Index) { sum = V{}; }
  FAST_OLS_INLINE void stop(const Products<T>&, Index, Index) {}
  FAST_OLS_INLINE void add(V a, V b) { add_product(sum, a, b); }
  FAST_OLS_INLINE void finish(const View& sums, Index at) const { sums.hi[at] += sum_lanes(sum); }

  FAST_OLS_INLINE static void finish_column(const RoundedSum* tile, const View& sums, Index at) {
    store(sums.hi + at, load<Vector<double, 4>>(sums.hi + at) +
                            sum_lanes(tile[0].sum, tile[1].sum, tile[2].sum, tile[3].sum));
  }
};

// `hi` starts just above 2·|a|·|b|. By Cauchy-Schwarz it then stays larger than any term, so each
// step's change is exact, and what the step rounded away can go to `lo`. The error is that of the
// float64 sum in `lo`, and so grows with the start.
struct ExactSum {
  // The excess covers the rounding of the norms and of `hi`.
  static constexpr double kStart = 2 + 0x1p-20;
  // Terms between two calls of `carry`. The rounding of `lo` grows with the square of this.
  static constexpr Index kRun = 8;

  using Element = double;
  using V = Doubles;
  static constexpr int kLeft = 4;
  static constexpr int kRight = kRegisters == 32 ? 2 : 1;

  V hi, lo;

  FAST_OLS_INLINE static double offset(const Products<double>& job, Index i, Index j) {
    return kStart * (job.right_bounds[j] * job.left_bounds[i]);
  }

  FAST_OLS_INLINE void start(const Products<double>& job, Index i, Index j) {
    hi = splat(offset(job, i, j));
    lo = V{};
  }

  // The lanes of hi are then multiples of one unit, so they add up exactly.
  FAST_OLS_INLINE void stop(const Products<double>& job, Index i, Index j) {
    hi -= offset(job, i, j);
  }

  FAST_OLS_INLINE void add(V a, V b) {
    if constexpr (kHasFma) {
      V next = hi;
      add_product(next, a, b);
      V rest = hi - next;
      add_product(rest, a, b);
      lo += rest;
      compute_now(lo);
      hi = next;
    } else {
      const Pair<V> product = exact_product(a, b);
      const V next = hi + product.hi;
      lo += (product.hi + (hi - next)) + product.lo;
      hi = next;
    }
  }

  // The same, with `hi` kept in one register, for a tile that leaves none to spare.
  FAST_OLS_INLINE void add_in_place(V a, V b) {
#if defined(FAST_OLS_NATIVE_FMA)
    V rest;
    asm volatile(
        "vmovapd %0, %2; vfmadd231pd %4, %3, %0; vsubpd %0, %2, %2; vfmadd231pd %4, %3, %2;"
        "vaddpd %2, %1, %1"
        : "+v"(hi), "+v"(lo), "=&v"(rest)
        : "v"(a), "v"(b));
#else
    add(a, b);
#endif
  }

  // Moves to `hi` what it can hold of `lo`.
  FAST_OLS_INLINE void carry() {
#if defined(FAST_OLS_NATIVE_FMA)
    V rest;
    asm volatile("vmovapd %0, %2; vaddpd %1, %0, %0; vsubpd %0, %2, %2; vaddpd %2, %1, %1"
                 : "+v"(hi), "+v"(lo), "=&v"(rest));
#else
    const Pair<V> moved = normalised(hi, lo);
    hi = moved.hi;
    lo = moved.lo;
#endif
  }

  FAST_OLS_INLINE void finish(const View& sums, Index at) const {
    const Extended part{sum_lanes(hi), sum_lanes(lo)};
    Access<Extended>::write(sums, at, Access<Extended>::read(sums, at) + part);
  }

  FAST_OLS_INLINE static void finish_column(const ExactSum* tile, const View& sums, Index at) {
    using Four = Pair<Vector<double, 4>>;
    const Four part{sum_lanes(tile[0].hi, tile[1].hi, tile[2].hi, tile[3].hi),
                    sum_lanes(tile[0].lo, tile[1].lo, tile[2].lo, tile[3].lo)};
    Access<Four>::write(sums, at, Access<Four>::read(sums, at) + part);
  }
};

// Deals the upcoming memory out evenly over a panel's tiles.
class Prefetcher {
 public:
  static constexpr int kStreams = 3;

  Prefetcher(Upcoming upcoming, Index products) : upcoming_(upcoming), products_(products) {}

  // Points some of the streams at the share of a tile with this many products.
  FAST_OLS_INLINE void deal(Index products, const char* (&streams)[kStreams]) {
    credit_ += products * upcoming_.count;
    FAST_OLS_UNROLL
    for (int stream = 0; stream < kStreams; ++stream) {
      if (credit_ <= 0 || next_ == upcoming_.count) return;
      streams[stream] = upcoming_.pieces[next_++];
      credit_ -= products_;
    }
  }

 private:
  Upcoming upcoming_;
  Index products_;
  Index credit_ = 0;
  Index next_ = 0;
};

constexpr bool in_shape(Shape shape, int i, int j) {
  return shape == Shape::rectangle || i == j || (shape == Shape::upper && i < j);
}

// Not inlined: GCC then finds a register for every sum.
template <class Sum, Shape TileShape, int Left, int Right>
[[gnu::noinline]] void tile(const Products<typename Sum::Element>& job, Index first_left,
                            Index first_right, Prefetcher& prefetcher) {
  using V = typename Sum::V;
  constexpr Index kStep = sizeof(V) / sizeof(typename Sum::Element);
  constexpr Index kLine = kCacheLine / sizeof(typename Sum::Element);
  const Index stride = job.stride;
  const auto* left = job.left + first_left * stride;
  const auto* right = job.right + first_right * stride;

  // A stream with no share of the user's memory fetches a column of the next tile instead.
  const char* streams[Prefetcher::kStreams];
  FAST_OLS_UNROLL
  for (int s = 0; s < Prefetcher::kStreams; ++s) {
    const Index next_right = first_right + Right + s;
    const Index next_left = least(first_left + Left + s, job.left_columns - 1);
    streams[s] = reinterpret_cast<const char*>(next_right < job.right_columns
                                                   ? job.right + next_right * stride
                                                   : job.left + next_left * stride);
  }
  prefetcher.deal(TileShape == Shape::upper ? Left * (Left + 1) / 2 : Left * Right, streams);

  Sum sums[Right][Left];
  FAST_OLS_UNROLL
  for (int j = 0; j < Right; ++j) {
    // A wide XᵀX does not stay in cache.
    if (TileShape == Shape::rectangle) prefetch(&job.sums(first_left, first_right + j), 0);
    FAST_OLS_UNROLL
    for (int i = 0; i < Left; ++i) sums[j][i].start(job, first_left + i, first_right + j);
  }

  for (Index line = 0; line < job.rows; line += kLine) {
    FAST_OLS_UNROLL
    for (const char* stream : streams) prefetch(stream, line * (kCacheLine / kLine));
    FAST_OLS_UNROLL
    for (Index part = 0; part < kLine; part += kStep) {
      V b[Right];
      FAST_OLS_UNROLL
      for (int j = 0; j < Right; ++j) b[j] = load<V>(right + j * stride + line + part);
      FAST_OLS_UNROLL
      for (int i = 0; i < Left; ++i) {
        const V a = load<V>(left + i * stride + line + part);
        FAST_OLS_UNROLL
        for (int j = 0; j < Right; ++j) {
          if (in_shape(TileShape, i, j)) sums[j][i].add(a, b[j]);
        }
      }
    }
    if constexpr (std::is_same_v<Sum, ExactSum>) {
      if ((line + kLine) % (Sum::kRun * kStep) != 0 || line + kLine >= job.rows) continue;
      FAST_OLS_UNROLL
      for (int cell = 0; cell < Left * Right; ++cell) {
        if (in_shape(TileShape, cell % Left, cell / Left)) sums[cell / Left][cell % Left].carry();
      }
    }
  }

  // The offsets are computed again after this barrier, rather than kept in registers.
  asm volatile("" ::: "memory");
  const View out = job.sums;
  FAST_OLS_UNROLL
  for (int j = 0; j < Right; ++j) {
    const Index column = (first_right + j) * out.stride;
    FAST_OLS_UNROLL
    for (int i = 0; i < Left; ++i) sums[j][i].stop(job, first_left + i, first_right + j);
    if (TileShape == Shape::diagonal) {
      sums[j][j < Left ? j : 0].finish(out, column);
    } else if (Left == 4 && in_shape(TileShape, 3, j)) {
      Sum::finish_column(sums[j], out, column + first_left);
    } else {
      FAST_OLS_UNROLL
      for (int i = 0; i < Left; ++i) {
        if (in_shape(TileShape, i, j)) sums[j][i].finish(out, column + first_left + i);
      }
    }
  }
}

// `Left` columns, which stay in the first-level cache, against right columns [j, end).
template <class Sum, int Left, int Right = Sum::kRight + (Left <= 2)>
void strip(const Products<typename Sum::Element>& job, Index i, Index j, Index end,
           Prefetcher& prefetcher) {
  // A tile of one column has too few independent sums to fill the pipeline: avoid leaving one.
  for (; end - j >= Right && (Right <= 2 || end - j != Right + 1); j += Right) {
    tile<Sum, Shape::rectangle, Left, Right>(job, i, j, prefetcher);
  }
  if constexpr (Right > 1) {
    if (j < end) strip<Sum, Left, Right - 1>(job, i, j, end, prefetcher);
  }
}

// The triangle of columns [i, i + Size).
template <class Sum, int Size>
void corner(const Products<typename Sum::Element>& job, Index i, Prefetcher& prefetcher) {
  if constexpr (Size * (Size + 1) / 2 * sizeof(Sum) <= (kRegisters - 1) * sizeof(Doubles)) {
    tile<Sum, Shape::upper, Size, Size>(job, i, i, prefetcher);
  } else {
    corner<Sum, 2>(job, i, prefetcher);
    strip<Sum, 2>(job, i, i + 2, i + Size, prefetcher);
    corner<Sum, Size - 2>(job, i + 2, prefetcher);
  }
}

// Left columns from i on, against right columns [begin, end).
template <class Sum, int Left = Sum::kLeft>
void strips(const Products<typename Sum::Element>& job, Index i, Index begin, Index end,
            Prefetcher& prefetcher) {
  const Index last =
      job.shape == Shape::rectangle ? job.left_columns : least(job.left_columns, end);
  for (; i + Left <= last; i += Left) {
    if (job.shape == Shape::diagonal) {
      tile<Sum, Shape::diagonal, Left, Left>(job, i, i, prefetcher);
      continue;
    }
    const bool on_diagonal = job.shape == Shape::upper && i >= begin;
    if (on_diagonal) corner<Sum, Left>(job, i, prefetcher);
    strip<Sum, Left>(job, i, on_diagonal ? i + Left : begin, end, prefetcher);
  }
  if constexpr (Left > 1) {
    if (i < last) strips<Sum, Left - 1>(job, i, begin, end, prefetcher);
  }
}

template <class Sum>
void products(const Products<typename Sum::Element>& job) {
  // This many right columns of a panel fit in half of a 512 KB second-level cache.
  constexpr Index kCachedColumns = 120;
  const Index m = job.left_columns, n = job.right_columns;
  Prefetcher prefetcher(job.upcoming, m * n - (job.shape == Shape::upper ? m * (m - 1) / 2 : 0));
  if (job.shape == Shape::diagonal) return strips<Sum>(job, 0, 0, n, prefetcher);
  for (Index begin = 0; begin < n; begin += kCachedColumns) {
    auto block = job;
    block.right_columns = least(begin + kCachedColumns, n);
    strips<Sum>(block, 0, begin, block.right_columns, prefetcher);
  }
}

}  // namespace
}  // namespace fast_ols
