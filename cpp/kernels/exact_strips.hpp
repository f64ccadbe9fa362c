// XᵀX for many columns in extended precision, from strips. See `ExactSum` for the method.
#pragma once

#include "kernels/products.hpp"
#include "kernels/wide_products.hpp"

namespace fast_ols {
namespace {

constexpr Index kExactRows = strip_rows(false), kPlainCells = (kExactRows + 2) * kStrip;
// Neither half of a strip has sums of pairs. In their place, the first has the norms of its scaled
// columns, and the second notes whether there are remainders.
constexpr Index kNorms = (kExactRows + 1) * kStrip, kRemainderMark = kPlainCells + kNorms;

void fill_exact_strip(double* strip, const View& from, bool by_row) {
  fill_strip_of({false, false, true}, strip, from, by_row);
  strip[kRemainderMark] = 0;
  if (!from.lo) return;
  double* remainders = strip + kPlainCells;
  const double* scales = strip + kExactRows * kStrip;
  copy_to_strip(remainders, from.remainders(), by_row, kExactRows);
  Integers inexact{};
  for (Index i = 0; i < kStrip; i += kLanes) {
    const Doubles scale = load<Doubles>(scales + i);
    const Doubles inverse = scale > 0 ? 1 / scale : Doubles{};
    for (double* at = remainders + i; at < remainders + kExactRows * kStrip; at += kStrip) {
      inexact |= load<Doubles>(at) != 0;
      store(at, load<Doubles>(at) * inverse);
    }
    store(remainders + kExactRows * kStrip + i, scale);
  }
  strip[kRemainderMark] = sum_lanes(inexact) != 0;
}

template <int Vectors, int Columns>
[[gnu::noinline]] void add_exact_tile(const double* left, const double* right, double* out,
                                      const char* ahead) {
  const double *left_norms = left + kNorms, *right_norms = right + kNorms;
  const auto start = [&](int v, int j) __attribute__((always_inline)) {
    return ExactSum::kStart * (load<Doubles>(left_norms + v * kLanes) * right_norms[j]);
  };
  ExactSum sums[Columns][Vectors];
  const auto for_sums = [&](const auto& visit) __attribute__((always_inline)) {
    FAST_OLS_UNROLL
    for (int j = 0; j < Columns; ++j) {
      FAST_OLS_UNROLL
      for (int v = 0; v < Vectors; ++v) visit(sums[j][v], v, j);
    }
  };
  for_sums([&](ExactSum& sum, int v, int j)
               __attribute__((always_inline)) { sum = {start(v, j), Doubles{}}; });
  Index rows = kExactRows;
  // With the count hidden, GCC leaves the loop whole, and finds a register for every sum.
  asm volatile("" : "+r"(rows));
  for (Index row = 1; row <= rows; ++row, left += kStrip, right += kStrip) {
    __builtin_prefetch(ahead += kStripPieceBytes / kExactRows, 0, 2);
    Doubles a[Vectors];
    FAST_OLS_UNROLL
    for (int v = 0; v < Vectors; ++v) a[v] = load<Doubles>(left + v * kLanes);
    for_sums([&](ExactSum& sum, int v, int j)
                 __attribute__((always_inline)) { sum.add_in_place(a[v], splat(right[j])); });
    if (row % ExactSum::kRun == 0)
      for_sums([](ExactSum& sum, int, int) __attribute__((always_inline)) { sum.carry(); });
  }
  Pair<Doubles> done[Columns][Vectors];
  for_sums([&](ExactSum& sum, int v, int j)
               __attribute__((always_inline)) { done[j][v] = {sum.hi, sum.lo}; });
  asm volatile("" : : "r"(done) : "memory");
  const View total{out, out + kStrip * kStrip, kStrip, kStrip, kStrip};
  for_sums([&](ExactSum&, int v, int j) __attribute__((always_inline)) {
    using At = Access<Pair<Doubles>>;
    const Doubles scale = load<Doubles>(left + v * kLanes) * right[j];
    const Pair<Doubles> part{(done[j][v].hi - start(v, j)) * scale, done[j][v].lo * scale};
    const Index at = v * kLanes + j * kStrip;
    At::write(total, at,
              Pair<Doubles>{load<Doubles>(out + at), load<Doubles>(total.lo + at)} + part);
  });
}

void add_exact_products(const StripJob& job) {
  constexpr int kVectors = kRegisters == 32 ? 3 : 2, kColumns = kRegisters == 32 ? 4 : 3;
  constexpr Index kBytes = 2 * kStrip * kStrip * sizeof(double);
  if (job.starts) __builtin_memset(job.sums, 0, kBytes);
  Lookahead lookahead(job, 0);
  for (Index panel = 0; panel < job.panels; ++panel) {
    const double* left = static_cast<const double*>(job.left) + 2 * panel * kPlainCells;
    const double* right = static_cast<const double*>(job.right) + 2 * panel * kPlainCells;
    for (Index j = 0; j < job.columns; j += kColumns) {
      for (Index i = 0; i < (left == right ? j + kColumns : kStrip); i += kVectors * kLanes) {
        add_exact_tile<kVectors, kColumns>(left + i, right + j, job.sums + i + j * kStrip,
                                           lookahead.next());
      }
    }
    // What shifting and weighting rounded away is so small that float64 serves for its terms.
    const auto add_small = [&](const double* a, const double* b) {
      add_panel<double, false>(a, b, job.columns, left == right, job.sums + kStrip * kStrip,
                               lookahead);
    };
    if (left[kRemainderMark] != 0) add_small(left + kPlainCells, right);
    if (right[kRemainderMark] != 0) add_small(left, right + kPlainCells);
  }
}

void fill_strip(StripKind kind, void* strip, const View& from, bool by_row) {
  if (kind.extended) return fill_exact_strip(static_cast<double*>(strip), from, by_row);
  kind.single ? fill_strip_of(kind, static_cast<float*>(strip), from, by_row)
              : fill_strip_of(kind, static_cast<double*>(strip), from, by_row);
}

void add_strip_products(const StripJob& job) {
  if (job.kind.extended) return add_exact_products(job);
  if (job.kind.single) {
    job.kind.paired ? add_rounded_products<float, true>(job)
                    : add_rounded_products<float, false>(job);
  } else {
    job.kind.paired ? add_rounded_products<double, true>(job)
                    : add_rounded_products<double, false>(job);
  }
}

}  // namespace
}  // namespace fast_ols
