// The matrix views that the core and the kernels share.
#pragma once

#include <cstdint>

#include "kernels/double_double.hpp"

namespace fast_ols {

using Index = std::int64_t;

// Panels are padded with zero rows to a multiple of this: one AVX-512 vector of float64.
constexpr Index kRowMultiple = 8;

// A strip holds this many adjacent entries for each term of a product, term after term. That is
// three cache lines, which the tiles of every instruction set divide.
template <class T>
constexpr Index kStripOf = 192 / sizeof(T);
constexpr Index kStrip = kStripOf<double>;

// Of x86 and most Arm cores. It matters only for speed.
constexpr Index kCacheLine = 64;

// Column-major and not owning. The entries are float64 when `lo` is null, else hi + lo.
struct View {
  double* hi;
  double* lo;
  Index rows;
  Index columns;
  Index stride;

  FAST_OLS_INLINE double& operator()(Index i, Index j = 0) const { return hi[i + j * stride]; }
  FAST_OLS_INLINE double* column(Index j) const { return hi + j * stride; }

  FAST_OLS_INLINE Extended get(Index i, Index j = 0) const {
    return {hi[i + j * stride], lo ? lo[i + j * stride] : 0.0};
  }

  FAST_OLS_INLINE void set(Index i, Index j, Extended value) const {
    hi[i + j * stride] = value.hi;
    if (lo) lo[i + j * stride] = value.lo;
  }

  FAST_OLS_INLINE View block(Index i, Index j, Index height, Index width) const {
    const Index offset = i + j * stride;
    return {hi + offset, lo ? lo + offset : nullptr, height, width, stride};
  }

  FAST_OLS_INLINE View column_range(Index j, Index width) const { return block(0, j, rows, width); }
  FAST_OLS_INLINE View row_range(Index i, Index height) const {
    return block(i, 0, height, columns);
  }
  FAST_OLS_INLINE View rounded() const { return {hi, nullptr, rows, columns, stride}; }
  FAST_OLS_INLINE View remainders() const { return {lo, nullptr, rows, columns, stride}; }
};

// The address may lie outside any object, so it is formed as an integer.
FAST_OLS_INLINE void prefetch(const void* base, Index bytes) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(base) + bytes));
}

FAST_OLS_INLINE void prefetch_range(const void* base, Index first, Index bytes) {
  for (Index at = 0; at < bytes; at += kCacheLine) prefetch(base, first + at);
}

// Memory that the next panel will read, by default in pieces as long as its columns.
// Asking for it during the arithmetic lets the two overlap.
struct Upcoming {
  const char* const* pieces;
  Index count;
};

// Asks for its share from begin / whole to end / whole. A piece may start in the middle of a line.
FAST_OLS_INLINE void fetch_share(Upcoming upcoming, Index piece_bytes, Index begin, Index end,
                                 Index whole) {
  for (Index i = upcoming.count * begin / whole, last = upcoming.count * end / whole; i < last;
       ++i) {
    prefetch_range(upcoming.pieces[i], 0, piece_bytes + kCacheLine);
  }
}

// The size of the pieces for kernels that do not work column by column.
constexpr Index kPieceBytes = 256;

// One number as a matrix.
FAST_OLS_INLINE View view_of(Extended& number) { return {&number.hi, &number.lo, 1, 1, 1}; }

}  // namespace fast_ols
