// Double-double arithmetic on scalars and on vectors: about 106 bits in a pair of float64.
// The error-free steps need -ffp-contract=off, which CMakeLists.txt sets for every file.
#pragma once

#include <type_traits>

#if defined(__FMA__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// Code shared by files that are built for different instruction sets must leave no symbol behind:
// the linker would keep one copy, and it could be the one that this CPU cannot run.
#define FAST_OLS_INLINE [[gnu::always_inline]] inline

namespace fast_ols {

#if defined(__FMA__) || defined(__aarch64__)
constexpr bool kHasFma = true;
#else
constexpr bool kHasFma = false;
#endif

// a * b + c, rounded once where the instruction set can.
template <class V>
FAST_OLS_INLINE V fused(V a, V b, V c) {
  if constexpr (!kHasFma) {
    return a * b + c;
  } else if constexpr (std::is_same_v<V, double>) {
    return __builtin_fma(a, b, c);
  } else {
    constexpr bool is_double = sizeof(a[0]) == sizeof(double);
#if defined(__AVX512F__)
    if constexpr (sizeof(V) == 64 && is_double) return _mm512_fmadd_pd(a, b, c);
    if constexpr (sizeof(V) == 64 && !is_double) return _mm512_fmadd_ps(a, b, c);
#endif
#if defined(__FMA__)
    if constexpr (sizeof(V) == 32 && is_double) return _mm256_fmadd_pd(a, b, c);
    if constexpr (sizeof(V) == 32 && !is_double) return _mm256_fmadd_ps(a, b, c);
    if constexpr (sizeof(V) == 16 && is_double) return _mm_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
    if constexpr (sizeof(V) == 16 && is_double) return vfmaq_f64(c, a, b);
    if constexpr (sizeof(V) == 16 && !is_double) return vfmaq_f32(c, a, b);
#endif
    for (unsigned lane = 0; lane < sizeof(V) / sizeof(a[0]); ++lane) {
      if constexpr (is_double) {
        c[lane] = __builtin_fma(a[lane], b[lane], c[lane]);
      } else {
        c[lane] = __builtin_fmaf(a[lane], b[lane], c[lane]);
      }
    }
    return c;
  }
}

// The unevaluated sum hi + lo.
template <class V>
struct Pair {
  V hi;
  V lo;
};

using Extended = Pair<double>;

// a + b without error (Knuth).
template <class V>
FAST_OLS_INLINE Pair<V> exact_sum(V a, V b) {
  const V sum = a + b;
  const V from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

// a * b without error, for factors below 2^996 whose product does not underflow.
template <class V>
FAST_OLS_INLINE Pair<V> exact_product(V a, V b) {
  const V product = a * b;
  if constexpr (kHasFma) {
    return {product, fused(a, b, -product)};
  } else {
    constexpr double kSplitter = 0x1p27 + 1;  // Dekker: halves of 26 bits multiply exactly.
    const V a_wide = a * kSplitter, b_wide = b * kSplitter;
    const V a_top = a_wide - (a_wide - a), b_top = b_wide - (b_wide - b);
    const V a_rest = a - a_top, b_rest = b - b_top;
    return {product,
            ((a_top * b_top - product) + a_top * b_rest + a_rest * b_top) + a_rest * b_rest};
  }
}

template <class V>
FAST_OLS_INLINE Pair<V> normalised(V large, V small) {
  const V sum = large + small;
  return {sum, small - (sum - large)};
}

template <class V>
FAST_OLS_INLINE Pair<V> operator-(Pair<V> a) {
  return {-a.hi, -a.lo};
}

// The error is about 2^-105 of the operands, not of a sum that cancels.
template <class V>
FAST_OLS_INLINE Pair<V> operator+(Pair<V> a, Pair<V> b) {
  const Pair<V> sum = exact_sum(a.hi, b.hi);
  return normalised(sum.hi, sum.lo + (a.lo + b.lo));
}

template <class V>
FAST_OLS_INLINE Pair<V> operator-(Pair<V> a, Pair<V> b) {
  return a + -b;
}

// a * b, with lo left up to a few units in the last place of hi.
template <class V>
FAST_OLS_INLINE Pair<V> loose_product(Pair<V> a, Pair<V> b) {
  const Pair<V> product = exact_product(a.hi, b.hi);
  return {product.hi, fused(a.lo, b.hi, fused(a.hi, b.lo, product.lo))};
}

template <class V>
FAST_OLS_INLINE Pair<V> operator*(Pair<V> a, Pair<V> b) {
  const Pair<V> product = loose_product(a, b);
  return normalised(product.hi, product.lo);
}

template <class V>
FAST_OLS_INLINE Pair<V> operator/(Pair<V> a, Pair<V> b) {
  const V quotient = a.hi / b.hi;
  const Pair<V> remainder = a - loose_product(b, Pair<V>{quotient, V{}});
  return normalised(quotient, remainder.hi / b.hi);
}

// One step of a dot product. Pass the finished sum through `settled`.
template <class V>
FAST_OLS_INLINE Pair<V> fused(Pair<V> a, Pair<V> b, Pair<V> c) {
  const Pair<V> product = loose_product(a, b);
  const Pair<V> sum = exact_sum(c.hi, product.hi);
  return {sum.hi, c.lo + (sum.lo + product.lo)};
}

template <class V>
FAST_OLS_INLINE Pair<V> settled(Pair<V> a) {
  return exact_sum(a.hi, a.lo);
}

template <class V>
FAST_OLS_INLINE V settled(V a) {
  return a;
}

}  // namespace fast_ols
