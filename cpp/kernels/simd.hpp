// The few vector operations that the kernels need, at the width that this file is built for.
#pragma once

#include "kernels/kernels.hpp"

#if defined(__SSE2__)
#include <immintrin.h>
#endif

#if defined(__FMA__) && (defined(__AVX512F__) || FAST_OLS_LANES == 4)
#define FAST_OLS_NATIVE_FMA
#endif

#define FAST_OLS_UNROLL _Pragma("GCC unroll 16")

namespace fast_ols {
namespace {

constexpr int kLanes = FAST_OLS_LANES;
constexpr int kRegisters = FAST_OLS_REGISTERS;

template <class T, int Lanes>
struct VectorOf {
  typedef T type __attribute__((vector_size(Lanes * sizeof(T))));
};

template <class T>
struct VectorOf<T, 1> {
  using type = T;
};

template <class T, int Lanes>
using Vector = typename VectorOf<T, Lanes>::type;

using Doubles = Vector<double, kLanes>;
using Integers = decltype(Doubles{} < Doubles{});

template <class V>
FAST_OLS_INLINE V load(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

// sum += a * b, in sum's own register. Given a choice among the three forms of the instruction,
// GCC moves the sums of a full tile between registers and spills some.
template <class V>
FAST_OLS_INLINE void add_product(V& sum, V a, V b) {
#if defined(FAST_OLS_NATIVE_FMA)
  if constexpr (std::is_same_v<V, Doubles>) {
    asm volatile("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return;
  } else if constexpr (std::is_same_v<V, Vector<float, 2 * kLanes>>) {
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return;
  }
#endif
  sum = fused(a, b, sum);
}

// Keeps GCC from putting off the sum that gave `value`, and spilling its terms meanwhile.
FAST_OLS_INLINE void compute_now([[maybe_unused]] Doubles& value) {
#if defined(FAST_OLS_NATIVE_FMA)
  asm volatile("" : "+v"(value));
#endif
}

template <class V>
FAST_OLS_INLINE void store(void* to, V value) {
  __builtin_memcpy(to, &value, sizeof value);
}

template <class V = Doubles>
FAST_OLS_INLINE V splat(double value) {
  return value - V{};
}

FAST_OLS_INLINE Index least(Index a, Index b) { return a < b ? a : b; }

// The listed lanes of a and b, where b's are numbered after a's.
template <int... Lane, class V>
FAST_OLS_INLINE V shuffle(V a, V b) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, Lane...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){Lane...});
#endif
}

// The sum of the two halves.
template <class V>
FAST_OLS_INLINE auto fold(V value) {
  using T = std::remove_reference_t<decltype(value[0])>;
  union {
    V whole;
    Vector<T, sizeof(V) / sizeof(T) / 2> halves[2];
  } parts{value};
  return parts.halves[0] + parts.halves[1];
}

template <class V>
FAST_OLS_INLINE auto sum_lanes(V value) {
  if constexpr (sizeof(V) == 2 * sizeof(value[0])) {
    return value[0] + value[1];
  } else {
    return sum_lanes(fold(value));
  }
}

// {sum_lanes(a), sum_lanes(b), sum_lanes(c), sum_lanes(d)}
template <class V>
FAST_OLS_INLINE Vector<double, 4> sum_lanes(V a, V b, V c, V d) {
#if defined(__AVX__)
  if constexpr (sizeof(V) == 32 && sizeof(a[0]) == sizeof(double)) {
    const V ab = _mm256_unpacklo_pd(a, b) + _mm256_unpackhi_pd(a, b);
    const V cd = _mm256_unpacklo_pd(c, d) + _mm256_unpackhi_pd(c, d);
    return _mm256_blend_pd(ab, cd, 0b1100) + _mm256_permute2f128_pd(ab, cd, 0x21);
  } else if constexpr (sizeof(V) == 32) {
    const V all = _mm256_hadd_ps(_mm256_hadd_ps(a, b), _mm256_hadd_ps(c, d));
    return _mm256_cvtps_pd(_mm256_castps256_ps128(all) + _mm256_extractf128_ps(all, 1));
  }
#endif
#if defined(__AVX512F__)
  // These keep to the full width for as long as they can, which takes the fewest steps.
  if constexpr (sizeof(V) == 64 && sizeof(a[0]) == sizeof(double)) {
    const V ab =
        shuffle<0, 8, 2, 10, 4, 12, 6, 14>(a, b) + shuffle<1, 9, 3, 11, 5, 13, 7, 15>(a, b);
    const V cd =
        shuffle<0, 8, 2, 10, 4, 12, 6, 14>(c, d) + shuffle<1, 9, 3, 11, 5, 13, 7, 15>(c, d);
    return fold(shuffle<0, 1, 8, 9, 4, 5, 12, 13>(ab, cd) +
                shuffle<2, 3, 10, 11, 6, 7, 14, 15>(ab, cd));
  } else if constexpr (sizeof(V) == 64) {
    const auto pairs = [](V x, V y) {
      return shuffle<0, 2, 16, 18, 4, 6, 20, 22, 8, 10, 24, 26, 12, 14, 28, 30>(x, y) +
             shuffle<1, 3, 17, 19, 5, 7, 21, 23, 9, 11, 25, 27, 13, 15, 29, 31>(x, y);
    };
    return _mm256_cvtps_pd(fold(fold(pairs(pairs(a, b), pairs(c, d)))));
  }
#endif
  return Vector<double, 4>{sum_lanes(a), sum_lanes(b), sum_lanes(c), sum_lanes(d)};
}

FAST_OLS_INLINE Doubles square_root(Doubles value) {
  for (int lane = 0; lane < kLanes; ++lane) value[lane] = __builtin_sqrt(value[lane]);
  return value;
}

// Lets one routine serve float64 (Number is a vector) and double-double (a Pair of vectors).
template <class V>
struct Access {
  FAST_OLS_INLINE static V read(const View& from, Index at) { return load<V>(from.hi + at); }
  FAST_OLS_INLINE static V broadcast(const View& from, Index at) { return splat<V>(from.hi[at]); }
  FAST_OLS_INLINE static void write(const View& to, Index at, V value) { store(to.hi + at, value); }
};

template <class V>
struct Access<Pair<V>> {
  FAST_OLS_INLINE static Pair<V> read(const View& from, Index at) {
    return {load<V>(from.hi + at), from.lo ? load<V>(from.lo + at) : V{}};
  }
  FAST_OLS_INLINE static Pair<V> broadcast(const View& from, Index at) {
    return {splat<V>(from.hi[at]), from.lo ? splat<V>(from.lo[at]) : V{}};
  }
  FAST_OLS_INLINE static void write(const View& to, Index at, Pair<V> value) {
    store(to.hi + at, value.hi);
    store(to.lo + at, value.lo);
  }
};

}  // namespace
}  // namespace fast_ols
