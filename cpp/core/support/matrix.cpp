#include "core/support/matrix.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <new>
#include <random>

namespace fast_ols {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;

// An odd number of cache lines keeps the columns of a tile in different cache sets.
Index stride_for(Index rows) { return rows < 64 ? rows : round_up(rows, 8) | 8; }

void mirror(const View& symmetric, bool from_upper) {
  constexpr Index kBlock = 8;
  const Index to_i = from_upper ? symmetric.stride : 1, to_j = from_upper ? 1 : symmetric.stride;
  for (Index first = 0; first < symmetric.rows; first += kBlock) {
    const Index count = std::min(kBlock, symmetric.rows - first);
    const View upper = symmetric.block(0, first, first, count);
    const View lower = symmetric.block(first, 0, count, first);
    if (first > 0) from_upper ? copy_transposed(lower, upper) : copy_transposed(upper, lower);
    for (double* plane : {symmetric.hi, symmetric.lo}) {
      for (Index j = first + 1; plane && j < first + count; ++j) {
        for (Index i = first; i < j; ++i) plane[i * to_i + j * to_j] = plane[i * to_j + j * to_i];
      }
    }
  }
}

}  // namespace

std::shared_ptr<void> allocate(std::size_t bytes) {
  // A small fit makes a dozen matrices, and would notice a second allocation for each one's count.
  struct Small {
    Small() {}  // Leaves the bytes uninitialised
    char bytes[960];
  };
  const std::size_t alignment = bytes >= 2 * kHugePage ? kHugePage : kCacheLine;
  std::size_t space = bytes + alignment;
  std::shared_ptr<void> owner =
      space <= sizeof(Small) ? std::shared_ptr<void>(std::make_shared<Small>())
                             : std::shared_ptr<void>(::operator new(space),
                                                     [](void* start) { ::operator delete(start); });
  void* aligned = owner.get();
  std::align(alignment, bytes, aligned, space);
#ifdef MADV_HUGEPAGE
  // A hint, as numpy gives for its arrays: it saves thousands of page faults.
  if (alignment == kHugePage) madvise(aligned, bytes, MADV_HUGEPAGE);
#endif
  return {std::move(owner), aligned};
}

Matrix::Matrix(Index height, Index width, Digits digits)
    : View{nullptr, nullptr, height, width, stride_for(height)} {
  const auto plane = static_cast<std::size_t>(round_up(stride * width, 8));
  storage_ = allocate(plane * sizeof(double) * (digits == Digits::extended ? 2 : 1));
  hi = static_cast<double*>(storage_.get());
  if (digits == Digits::extended) lo = hi + plane;
}

Matrix Matrix::zeros(Index height, Index width, Digits digits) {
  Matrix result(height, width, digits);
  fill_zero({result.hi, result.lo, result.stride, width, result.stride});
  return result;
}

Matrix Matrix::copy_of(const View& source, Digits digits) {
  Matrix result(source.rows, source.columns, digits);
  copy(result, source);
  return result;
}

Matrix Matrix::share(const View& part) const {
  Matrix result = *this;
  static_cast<View&>(result) = part;
  return result;
}

bool is_finite(const View& view) {
  // x - x has no bits set, unless x is NaN or infinite. In this form the loop is vectorised.
  std::uint64_t flaws = 0;
  for (Index j = 0; j < view.columns; ++j) {
    const double* values = view.column(j);
    for (Index i = 0; i < view.rows; ++i)
      flaws |= std::bit_cast<std::uint64_t>(values[i] - values[i]);
  }
  return flaws == 0;
}

void fill_zero(const View& view) {
  const bool contiguous = view.rows == view.stride;
  for (double* plane : {view.hi, view.lo}) {
    if (plane && contiguous) std::fill_n(plane, view.rows * view.columns, 0.0);
    for (Index j = 0; plane && !contiguous && j < view.columns; ++j) {
      std::fill_n(plane + j * view.stride, view.rows, 0.0);
    }
  }
}

void copy(const View& to, const View& from) {
  if (to.rows == 1) {
    for (Index j = 0; j < to.columns; ++j) to.set(0, j, from.get(0, j));
    return;
  }
  for (Index j = 0; j < to.columns; ++j) {
    std::copy_n(from.column(j), to.rows, to.column(j));
    if (to.lo && from.lo) std::copy_n(from.lo + j * from.stride, to.rows, to.lo + j * to.stride);
  }
  if (to.lo && !from.lo) fill_zero(to.remainders());
}

void mirror_upper(const View& symmetric) { mirror(symmetric, true); }
void mirror_lower(const View& symmetric) { mirror(symmetric, false); }

void copy_transposed(const View& to, const View& from) {
  kernels().transpose(to, from);
  if (to.lo && from.lo) kernels().transpose(to.remainders(), from.remainders());
  if (to.lo && !from.lo) fill_zero(to.remainders());
}

Matrix transposed(const View& view) {
  const Matrix result(view.columns, view.rows, digits_of(view));
  copy_transposed(result, view);
  return result;
}

Matrix random_start(Index rows, Index columns) {
  std::minstd_rand random;
  const Matrix x(rows, columns, Digits::float64);
  for (Index j = 0; j < columns; ++j) {
    for (Index i = 0; i < rows; ++i) x(i, j) = static_cast<double>(random()) / 0x1p30 - 1;
  }
  return x;
}

Matrix principal_part(const View& symmetric, const std::vector<Index>& indices) {
  const Index size = std::ssize(indices);
  const Matrix result(size, size, digits_of(symmetric));
  // Most indices follow their neighbours, so they are copied in runs.
  std::vector<Index> starts;
  for (Index i = 0; i < size; ++i) {
    if (i == 0 || indices[i] != indices[i - 1] + 1) starts.push_back(i);
  }
  starts.push_back(size);
  for (Index j = 0; j < size; ++j) {
    for (std::size_t run = 0; run + 1 < starts.size(); ++run) {
      const Index i = starts[run], count = starts[run + 1] - i;
      copy(result.block(i, j, count, 1), symmetric.block(indices[i], indices[j], count, 1));
    }
  }
  return result;
}

Extended dot(const View& left, Index a, const View& right, Index b) {
  Extended sum{};
  const View row = left.column_range(a, 1);
  multiply(view_of(sum), Update::assign, {row.hi, row.lo, 1, row.rows, 1},
           right.column_range(b, 1));
  return sum;
}

}  // namespace fast_ols
