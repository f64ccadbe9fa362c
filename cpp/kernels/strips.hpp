// Products of strips: tiles of outer products, with one side along the lanes and the other
// broadcast. They load less than tiles of dot products, and have no sums across lanes.
#pragma once

#include "kernels/simd.hpp"

namespace fast_ols {
namespace {

// The sums of `Vectors` vectors of a left strip against `Columns` entries of a right one.
template <class T, int Vectors, int Columns>
struct OuterTile {
  static constexpr int kWidth = kLanes * sizeof(double) / sizeof(T);
  static constexpr int kRows = Vectors * kWidth, kColumns = Columns;
  static constexpr Index kStride = kStripOf<T>;
  using V = Vector<T, kWidth>;

  V sums[Columns][Vectors];

  // visit(sum, its row, its column)
  template <class Visit>
  FAST_OLS_INLINE void for_sums(const Visit& visit) {
    FAST_OLS_UNROLL
    for (int j = 0; j < Columns; ++j) {
      FAST_OLS_UNROLL
      for (int v = 0; v < Vectors; ++v) visit(sums[j][v], v * kWidth, j);
    }
  }

  FAST_OLS_INLINE void clear() {
    for_sums([](V& sum, int, int) __attribute__((always_inline)) { sum = V{}; });
  }

  FAST_OLS_INLINE void add_term(const T* left, const T* right) {
    V a[Vectors];
    FAST_OLS_UNROLL
    for (int v = 0; v < Vectors; ++v) a[v] = load<V>(left + v * kWidth);
    FAST_OLS_UNROLL
    for (int j = 0; j < Columns; ++j) {
      const V b = right[j] - V{};
      FAST_OLS_UNROLL
      for (int v = 0; v < Vectors; ++v) add_product(sums[j][v], a[v], b);
    }
  }
};

// The largest that leaves a register for each left vector and one for a right entry.
template <class T>
using PlainTile = OuterTile<T, 3,
                            kRegisters == 32 ? 8
                            : kHasFma        ? 4
                                             : 3>;

// Not inlined: GCC then finds a register for every sum.
[[gnu::noinline]] void multiply_outer_tile(const double* left, const double* right, Index terms,
                                           Update update, double* out, Index stride) {
  PlainTile<double> tile;
  tile.clear();
  tile.for_sums([&](Doubles&, int i, int j)
                    __attribute__((always_inline)) { prefetch(out + i + j * stride, 0); });
  for (Index term = 0; term < terms; ++term)
    tile.add_term(left + term * kStrip, right + term * kStrip);
  const Doubles sign = splat(update == Update::subtract ? -1 : 1);
  tile.for_sums([&](Doubles& sum, int i, int j) __attribute__((always_inline)) {
    double* at = out + i + j * stride;
    store(at, update == Update::assign ? sum : fused(sum, sign, load<Doubles>(at)));
  });
}

void multiply_strips(const View& result, Update update, const double* left, const double* right,
                     Index terms) {
  using Tile = PlainTile<double>;
  for (Index j = 0; j < result.columns; j += Tile::kColumns) {
    for (Index i = 0; i < result.rows; i += Tile::kRows) {
      const Index height = least(Tile::kRows, result.rows - i);
      const Index width = least(Tile::kColumns, result.columns - j);
      if (height == Tile::kRows && width == Tile::kColumns) {
        multiply_outer_tile(left + i, right + j, terms, update, &result(i, j), result.stride);
        continue;
      }
      double edge[Tile::kColumns][Tile::kRows];
      multiply_outer_tile(left + i, right + j, terms, Update::assign, edge[0], Tile::kRows);
      for (Index c = 0; c < width; ++c) {
        double* out = &result(i, j + c);
        for (Index r = 0; r < height; ++r) {
          out[r] = update == Update::assign ? edge[c][r]
                   : update == Update::add  ? out[r] + edge[c][r]
                                            : out[r] - edge[c][r];
        }
      }
    }
  }
}

void copy_strip(double* strip, const double* from, Index stride, Index terms) {
  constexpr Index kAhead = 8;
  for (Index term = 0; term < terms; ++term) {
    prefetch_range(from, (term + kAhead) * stride * Index{sizeof(double)},
                   kStrip * sizeof(double) + kCacheLine);
    __builtin_memcpy(strip + term * kStrip, from + term * stride, kStrip * sizeof(double));
  }
}

template <bool Backward>
void substitute(const View& x, const double* triangle) {
  const auto place = [](Index step) { return Backward ? kStrip - 1 - step : step; };
  for (Index i = 0; i < x.rows; i += kLanes) {
    Doubles values[kStrip];
    _Pragma("GCC unroll 24") for (Index j = 0; j < kStrip; ++j) values[j] = load<Doubles>(&x(i, j));
    _Pragma("GCC unroll 24") for (Index step = 0; step < kStrip; ++step) {
      const Index j = place(step);
      const Doubles solved = values[j] * triangle[j + j * kStrip];
      store(&x(i, j), solved);
      _Pragma("GCC unroll 24") for (Index later = step + 1; later < kStrip; ++later) {
        const Index k = place(later);
        const double entry = triangle[Backward ? j + k * kStrip : k + j * kStrip];
        values[k] = fused(-solved, splat(entry), values[k]);
      }
    }
  }
}

}  // namespace
}  // namespace fast_ols
