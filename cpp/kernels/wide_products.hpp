// XᵀX for many columns, from strips. The layout is described at `StripJob` in kernels.hpp.
//
// Where a CPU has adders beside its multipliers, two rows of every three are paired (Winograd):
//
//   a₀b₀ + a₁b₁ = (a₀ + b₁)(a₁ + b₀) - a₀a₁ - b₀b₁
//
// The last two terms are one sum for each column, so three rows take two multiply-adds and two
// additions, which run side by side.
#pragma once

#include "kernels/strips.hpp"
#include "kernels/transpose.hpp"

namespace fast_ols {
namespace {

// The second row of pair i is negated if bit i is set, which changes no product of two columns.
// These are Rudin and Shapiro's signs, which follow no period. The sums a₀a₁ then stay small even
// if neighbouring rows are equal, and so does their rounding.
constexpr std::uint32_t kPairSigns = 0x4748b848;

template <class T>
struct Balance {
  static constexpr int kWidth = kLanes * sizeof(double) / sizeof(T), kVectors = 3;
  static constexpr int kFraction = sizeof(T) == 8 ? 52 : 23, kBias = sizeof(T) == 8 ? 1023 : 127;
  using V = Vector<T, kWidth>;
  using Bits = decltype(V{} < V{});

  // The power of two that brings the sum of squares to between 1 and 4, and its inverse. A column
  // of zeros gets zeros, and one that is not finite leaves a NaN.
  FAST_OLS_INLINE static Pair<V> scales(V squares) {
    const Bits exponent = reinterpret_cast<Bits>(squares) >> kFraction & (2 * kBias + 1);
    const Bits half = (exponent - kBias) >> 1, usable = exponent > 0;
    return {reinterpret_cast<V>((kBias - half) << kFraction & usable),
            reinterpret_cast<V>((kBias + half) << kFraction & usable) + (squares - squares)};
  }

  // Scales some vectors of a strip's columns, and fills in its last two terms.
  template <bool Paired>
  FAST_OLS_INLINE static void run(T* strip, bool with_norms = false) {
    constexpr Index kStride = kStripOf<T>, kRows = strip_rows(Paired), kGroup = Paired ? 3 : 2;
    V squares[kGroup][kVectors] = {}, scale[kVectors], pairs[kVectors] = {};
    for (Index row = 0; row < kRows; row += kGroup) {
      FAST_OLS_UNROLL
      for (int cell = 0; cell < kGroup * kVectors; ++cell) {
        const int r = cell / kVectors, v = cell % kVectors;
        const V value = load<V>(strip + (row + r) * kStride + v * kWidth);
        squares[r][v] = fused(value, value, squares[r][v]);
      }
    }
    FAST_OLS_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      for (int r = 1; r < kGroup; ++r) squares[0][v] += squares[r][v];
      const Pair<V> both = scales(squares[0][v]);
      scale[v] = both.hi;
      store(strip + kRows * kStride + v * kWidth, both.lo);
      if constexpr (std::is_same_v<T, double>) {
        if (with_norms) pairs[v] = square_root(squares[0][v]) * scale[v];
      }
    }
    for (Index row = 0, pair = 0; row < kRows; row += kGroup, ++pair) {
      const T sign = Paired && (kPairSigns >> pair & 1) ? -1 : 1;
      FAST_OLS_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        T* at = strip + row * kStride + v * kWidth;
        const V first = load<V>(at) * scale[v], second = load<V>(at + kStride) * (scale[v] * sign);
        store(at, first);
        store(at + kStride, second);
        if constexpr (Paired) {
          store(at + 2 * kStride, load<V>(at + 2 * kStride) * scale[v]);
          pairs[v] = fused(-first, second, pairs[v]);
        }
      }
    }
    for (int v = 0; v < kVectors; ++v) store(strip + (kRows + 1) * kStride + v * kWidth, pairs[v]);
  }
};

// A panel that is short or narrow, or whose columns lie along its rows. The rest is zero.
template <class T>
void copy_to_strip(T* strip, const View& from, bool by_row, Index rows) {
  constexpr Index kStride = kStripOf<T>;
  const Index terms = by_row ? from.columns : from.rows, lines = by_row ? from.rows : from.columns;
  if (terms < rows || lines < kStride) __builtin_memset(strip, 0, rows * kStride * sizeof(T));
  if (!by_row) return transpose_to(strip, kStride, from);
  for (Index term = 0; term < terms; ++term) {
    T* __restrict out = strip + term * kStride;
    const double* values = from.column(term);
    if (lines == kStride) {
      for (Index i = 0; i < kStride; ++i) out[i] = static_cast<T>(values[i]);
    } else {
      for (Index i = 0; i < lines; ++i) out[i] = static_cast<T>(values[i]);
    }
  }
}

template <class T>
void fill_strip_of(const StripKind kind, T* strip, const View& from, bool by_row) {
  copy_to_strip(strip, from, by_row, strip_rows(kind.paired));
  for (Index i = 0; i < kStripOf<T>; i += Balance<T>::kVectors * Balance<T>::kWidth) {
    kind.paired ? Balance<T>::template run<true>(strip + i)
                : Balance<T>::template run<false>(strip + i, kind.extended);
  }
}

// a + b, computed here and now: GCC would gather such sums at the top of the loop, and spill them.
template <class V>
FAST_OLS_INLINE V sum_now(V a, V b) {
#if defined(FAST_OLS_NATIVE_FMA)
  V sum;
  if constexpr (std::is_same_v<V, Doubles>) {
    asm volatile("vaddpd %2, %1, %0" : "=v"(sum) : "v"(a), "v"(b));
  } else {
    asm volatile("vaddps %2, %1, %0" : "=v"(sum) : "v"(a), "v"(b));
  }
  return sum;
#else
  return a + b;
#endif
}

// A pair of rows and a plain one.
template <class T, int Vectors, int Columns>
FAST_OLS_INLINE void add_three_terms(OuterTile<T, Vectors, Columns>& tile, const T* left,
                                     const T* right) {
  using V = typename OuterTile<T, Vectors, Columns>::V;
  constexpr Index kStride = kStripOf<T>, kWidth = sizeof(V) / sizeof(T);
  // With registers to spare, the plain row's products go between the pair's.
  constexpr bool kInterleaved = kRegisters == 32;
  V a[3][Vectors];
  FAST_OLS_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    FAST_OLS_UNROLL
    for (int r = 0; r < 2 + kInterleaved; ++r) a[r][v] = load<V>(left + r * kStride + v * kWidth);
  }
  FAST_OLS_UNROLL
  for (int j = 0; j < Columns; ++j) {
    const V b0 = right[j] - V{}, b1 = right[kStride + j] - V{};
    FAST_OLS_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const V first = sum_now(a[0][v], b1), second = sum_now(a[1][v], b0);
      if constexpr (kInterleaved)
        add_product(tile.sums[j][v], a[2][v], right[2 * kStride + j] - V{});
      add_product(tile.sums[j][v], first, second);
    }
  }
  if constexpr (!kInterleaved) tile.add_term(left + 2 * kStride, right + 2 * kStride);
}

// Adds one panel's products to `out`, and meanwhile fetches kStripPieceBytes from `ahead` on.
template <class T, bool Paired, int Vectors, int Columns>
[[gnu::noinline]] void add_wide_tile(const T* left, const T* right, T* out, const char* ahead) {
  using Tile = OuterTile<T, Vectors, Columns>;
  using V = typename Tile::V;
  constexpr Index kStride = kStripOf<T>, kRows = strip_rows(Paired), kGroup = Paired ? 3 : 2;
  Tile tile;
  tile.for_sums([&](V& sum, int i, int j) __attribute__((always_inline)) {
    constexpr Index kPairs = (kRows + 1) * kStride;
    sum = Paired ? load<V>(left + kPairs + i) + right[kPairs + j] : V{};
  });
  // Float32 has no digits to spare for the worst case of a long run.
  constexpr Index kRuns = std::is_same_v<T, float> ? 2 : 1;
  const T *left_scales = left + kRows * kStride, *right_scales = right + kRows * kStride;
  FAST_OLS_UNROLL
  for (Index run = 0; run < kRuns; ++run) {
    if (run > 0) tile.clear();
    _Pragma("GCC unroll 1") for (const T* end = left + kRows / kRuns * kStride; left < end;
                                 left += kGroup * kStride, right += kGroup * kStride) {
      __builtin_prefetch(ahead, 0, 2);
      ahead += kStripPieceBytes / (kRows / kGroup);
      if constexpr (Paired) {
        add_three_terms(tile, left, right);
      } else {
        tile.add_term(left, right);
        tile.add_term(left + kStride, right + kStride);
      }
    }
    // The scales are loaded between these barriers, rather than kept in registers.
    asm volatile("" ::: "memory");
    tile.for_sums([&](V& sum, int i, int j) __attribute__((always_inline)) {
      T* at = out + i + j * kStride;
      store(at, fused(sum * load<V>(left_scales + i), right_scales[j] - V{}, load<V>(at)));
    });
    asm volatile("" ::: "memory");
  }
}

// The same, with no more vectors than cover these rows.
template <class T, bool Paired, int Vectors, int Columns>
FAST_OLS_INLINE void add_wide_rows(Index rows, const T* left, const T* right, T* out,
                                   const char* ahead) {
  if constexpr (Vectors > 1) {
    if (rows <= OuterTile<T, Vectors - 1, Columns>::kRows)
      return add_wide_rows<T, Paired, Vectors - 1, Columns>(rows, left, right, out, ahead);
  }
  add_wide_tile<T, Paired, Vectors, Columns>(left, right, out, ahead);
}

// Gives each tile a piece to fetch: of the upcoming rows, else of the sums, else of the next strip.
class Lookahead {
 public:
  Lookahead(const StripJob& job, Index sum_bytes) : job_(job), sum_bytes_(sum_bytes) {}

  FAST_OLS_INLINE const char* next() {
    if (piece_ < job_.upcoming.count) return job_.upcoming.pieces[piece_++];
    if (fetched_ + kStripPieceBytes < sum_bytes_ + job_.next_bytes) fetched_ += kStripPieceBytes;
    return fetched_ < sum_bytes_ ? reinterpret_cast<const char*>(job_.sums) + fetched_
                                 : static_cast<const char*>(job_.next) + (fetched_ - sum_bytes_);
  }

 private:
  const StripJob& job_;
  Index sum_bytes_, piece_ = 0, fetched_ = -kStripPieceBytes;
};

template <class T, bool Paired>
FAST_OLS_INLINE void add_panel(const T* left, const T* right, Index columns, bool upper, T* sums,
                               Lookahead& lookahead) {
  constexpr int kVectors = Paired && kRegisters < 32 ? 2 : 3;
  constexpr int kColumns = !Paired ? PlainTile<T>::kColumns : kRegisters == 32 ? 6 : 4;
  constexpr Index kSide = kStripOf<T>, kHeight = OuterTile<T, kVectors, kColumns>::kRows;
  for (Index j = 0; j < columns; j += kColumns) {
    const Index rows = upper ? j + kColumns : kSide;
    for (Index i = 0; i < rows; i += kHeight) {
      add_wide_rows<T, Paired, kVectors, kColumns>(rows - i, left + i, right + j,
                                                   sums + i + j * kSide, lookahead.next());
    }
  }
}

template <class T, bool Paired>
void add_rounded_products(const StripJob& job) {
  constexpr Index kSide = kStripOf<T>, kPanelCells = (strip_rows(Paired) + 2) * kSide;
  using V = Vector<T, kLanes>;
  const Index cells = job.columns * kSide;
  alignas(kCacheLine) T sums[kSide * kSide];
  // In this form the compiler does not call memset, which is slow to start.
  for (Index i = 0; i < kSide * kSide; i += kLanes) {
    store(sums + i, V{});
    asm volatile("" ::: "memory");
  }
  Lookahead lookahead(job, cells * Index{sizeof(double)});
  for (Index panel = 0; panel < job.panels; ++panel) {
    add_panel<T, Paired>(static_cast<const T*>(job.left) + panel * kPanelCells,
                         static_cast<const T*>(job.right) + panel * kPanelCells, job.columns,
                         job.left == job.right, sums, lookahead);
  }
  double* total = job.sums;
  const bool starts = job.starts;
  for (Index i = 0; i < cells; i += kLanes) {
    const Doubles part = __builtin_convertvector(load<V>(sums + i), Doubles);
    store(total + i, starts ? part : load<Doubles>(total + i) + part);
  }
}

}  // namespace
}  // namespace fast_ols
