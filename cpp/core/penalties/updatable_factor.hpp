// A = L·Lᵀ, for a matrix that gains and loses columns, in float64 or double-double.
#pragma once

#include "core/support/matrix.hpp"

namespace fast_ols {

class UpdatableFactor {
 public:
  explicit UpdatableFactor(Digits digits = Digits::float64)
      : storage_(Matrix::zeros(8, 8, digits)) {}

  Index size() const { return size_; }
  Digits digits() const { return digits_of(storage_); }

  // The place for the next rows of A, up to their diagonal. The caller fills it for `extend`.
  View next_rows(Index count);

  // Takes those rows in order, and stops before the first whose pivot is not above `least` times
  // its diagonal entry. Returns how many it took.
  Index extend(Index count, double least);

  // The pivot of the row at which `extend` stopped, and c with A·c = that row.
  double refused_pivot() const { return storage_(size_, size_); }
  Matrix refused_combination() const;
  void take_refused();

  void remove(Index place);
  void clear() { size_ = 0; }

  // x = A⁻¹·x, for one column in the factor's digits.
  void solve(const View& x) const;

  // L⁻ᵀ
  Matrix inverse_root() const;

 private:
  void forward_substitute(const View& x) const;
  void back_substitute(const View& x) const;
  void eliminate(const View& rows, Index first, Index end) const;

  Matrix storage_;
  Index size_ = 0;
};

}  // namespace fast_ols
