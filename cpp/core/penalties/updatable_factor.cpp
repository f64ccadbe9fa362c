#include "core/penalties/updatable_factor.hpp"

#include <Eigen/Core>

namespace fast_ols {
namespace {

constexpr Index kBlock = 16;
// Fewer rows than this leave the lanes of a matrix product empty.
constexpr Index kFewestBlockedRows = 4;

using Vector = Eigen::Map<Eigen::VectorXd>;

void divide(const View& column, Extended divisor) {
  if (!column.lo) return void(Vector(column.hi, column.rows) *= 1 / divisor.hi);
  Extended inverse = extended(1) / divisor;
  multiply(column, Update::assign, column, view_of(inverse));
}

// The rotation of two columns that clears the second's first entry.
void rotate(const View& a, const View& b) {
  const Extended norm = square_root(a.get(0) * a.get(0) + b.get(0) * b.get(0));
  const Extended c = a.get(0) / norm, s = b.get(0) / norm;
  for (Index i = 0; !a.lo && i < a.rows; ++i) {
    const double x = a(i), y = b(i);
    a(i) = c.hi * x + s.hi * y;
    b(i) = c.hi * y - s.hi * x;
  }
  for (Index i = 0; a.lo && i < a.rows; ++i) {
    const Extended x = a.get(i), y = b.get(i);
    a.set(i, 0, c * x + s * y);
    b.set(i, 0, c * y - s * x);
  }
}

}  // namespace

View UpdatableFactor::next_rows(Index count) {
  if (size_ + count > storage_.rows) {
    const Index room = std::max(size_ + count, storage_.rows * 3 / 2);
    const Matrix larger = Matrix::zeros(room, room, digits());
    copy(larger.block(0, 0, size_, size_), storage_.block(0, 0, size_, size_));
    storage_ = larger;
  }
  return storage_.block(size_, 0, count, size_ + count);
}

// Finishes columns [first, end) of rows·L⁻ᵀ, given those before.
void UpdatableFactor::eliminate(const View& rows, Index first, Index end) const {
  for (Index start = first; start < end; start += kBlock) {
    const Index width = std::min(kBlock, end - start);
    multiply_transposed(rows.column_range(start, width), Update::subtract,
                        rows.column_range(0, start), storage_.block(start, 0, width, start));
    for (Index j = start; j < start + width; ++j) {
      multiply_transposed(rows.column_range(j, 1), Update::subtract,
                          rows.column_range(start, j - start),
                          storage_.block(j, start, 1, j - start));
      divide(rows.column_range(j, 1), storage_.get(j, j));
    }
  }
}

Index UpdatableFactor::extend(Index count, double least) {
  const Index old = size_, end = old + count;
  std::vector<double> floor(count);
  for (Index i = 0; i < count; ++i) floor[i] = least * storage_(old + i, old + i);
  if (count >= kFewestBlockedRows) eliminate(storage_.row_range(old, count), 0, old);
  for (Index i = old; count < kFewestBlockedRows && i < end; ++i) {
    const Matrix row = Matrix::copy_of(transposed(storage_.block(i, 0, 1, old)), digits());
    forward_substitute(row);
    for (Index j = 0; j < old; ++j) storage_.set(i, j, row.get(j));
  }
  for (Index start = old; start < end; start += kBlock) {
    const Index stop = std::min(start + kBlock, end);
    multiply_transposed(storage_.block(start, start, end - start, stop - start), Update::subtract,
                        storage_.block(start, 0, end - start, start),
                        storage_.block(start, 0, stop - start, start));
    for (Index j = start; j < stop; ++j) {
      multiply_transposed(storage_.block(j, j, end - j, 1), Update::subtract,
                          storage_.block(j, start, end - j, j - start),
                          storage_.block(j, start, 1, j - start));
      if (!(storage_(j, j) > floor[j - old])) return j - old;
      take_refused();
      divide(storage_.block(j + 1, j, end - j - 1, 1), storage_.get(j, j));
    }
  }
  return count;
}

Matrix UpdatableFactor::refused_combination() const {
  const Matrix c = Matrix::copy_of(transposed(storage_.block(size_, 0, 1, size_)), digits());
  back_substitute(c);
  return c;
}

void UpdatableFactor::take_refused() {
  storage_.set(size_, size_, square_root(storage_.get(size_, size_)));
  ++size_;
}

void UpdatableFactor::remove(Index place) {
  for (Index j = 0; j < size_; ++j) {
    const Index first = std::max(place + 1, j);
    for (double* plane : {storage_.hi, storage_.lo}) {
      if (!plane) continue;
      double* column = plane + j * storage_.stride;
      std::copy(column + first, column + size_, column + first - 1);
    }
  }
  --size_;
  for (Index j = place; j < size_; ++j) {
    rotate(storage_.block(j, j, size_ - j, 1), storage_.block(j, j + 1, size_ - j, 1));
  }
}

void UpdatableFactor::forward_substitute(const View& x) const {
  constexpr Index kStep = 8;
  for (Index start = 0; start < size_; start += kStep) {
    const Index stop = std::min(start + kStep, size_);
    for (Index j = start; !x.lo && j < stop; ++j) {
      x(j) /= storage_(j, j);
      for (Index i = j + 1; i < stop; ++i) x(i) -= storage_(i, j) * x(j);
    }
    for (Index j = start; x.lo && j < stop; ++j) {
      x.set(j, 0, x.get(j) / storage_.get(j, j));
      for (Index i = j + 1; i < stop; ++i) x.set(i, 0, x.get(i) - storage_.get(i, j) * x.get(j));
    }
    multiply(x.row_range(stop, size_ - stop), Update::subtract,
             storage_.block(stop, start, size_ - stop, stop - start),
             x.row_range(start, stop - start));
  }
}

void UpdatableFactor::back_substitute(const View& x) const {
  for (Index j = size_ - 1; j >= 0; --j) {
    const Index below = size_ - j - 1;
    const View column = storage_.block(j + 1, j, below, 1), known = x.row_range(j + 1, below);
    if (x.lo) {
      x.set(j, 0, (x.get(j) - dot(column, 0, known, 0)) / storage_.get(j, j));
    } else {
      x(j) = (x(j) - Vector(column.hi, below).dot(Vector(known.hi, below))) / storage_(j, j);
    }
  }
}

void UpdatableFactor::solve(const View& x) const {
  forward_substitute(x);
  back_substitute(x);
}

Matrix UpdatableFactor::inverse_root() const {
  const Matrix root = Matrix::zeros(size_, size_, digits());
  for (Index j = 0; j < size_; ++j) root(j, j) = 1;
  for (Index j = 0; j < size_; j += kBlock) {
    const Index end = std::min(j + kBlock, size_);
    eliminate(root.row_range(0, end), j, end);
  }
  return root;
}

}  // namespace fast_ols
