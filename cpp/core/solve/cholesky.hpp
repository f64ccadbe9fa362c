// XᵀX = C·Cᵀ in float64 and in column order, where C = L·√D of the LDLT. C is held as the strips
// that the product kernel reads, so it takes half a square and is never packed again.
#pragma once

#include "core/support/matrix.hpp"
#include "core/support/parallel.hpp"

namespace fast_ols {

class Cholesky {
 public:
  // Reads the lower triangle, and passes over the columns for which `skipped` is set. It also
  // passes over a column whose residual on the earlier ones shows that, with it, the inverse of
  // the matrix with a unit diagonal would have a norm above about `largest_inverse_norm`.
  Cholesky(const View& gram, std::vector<bool> skipped, double largest_inverse_norm,
           Workers& workers);

  Index size() const { return size_; }
  bool is_skipped(Index j) const { return inverse_root(j) == 0; }

  // b = (C·Cᵀ)⁻¹·b over the columns that were kept, and zero elsewhere. With `ends`, column t of b
  // is solved with the first ends[t] columns alone.
  void solve(const View& b, const Index* ends = nullptr) const;

  // out = C⁻ᵀ, which is upper triangular and makes the columns orthonormal. The rows and columns
  // of those passed over are zero.
  void invert_transposed(const View& out, Workers& workers) const;

 private:
  class Probes;

  Index strips() const { return count_steps(size_, kStrip); }
  // Rows [kStrip·i, kStrip·(i + 1)) of C, up to their diagonal, which holds reciprocals.
  View strip(Index i) const;
  View tile(Index i, Index j) const { return strip(i).column_range(j * kStrip, kStrip); }
  double inverse_root(Index j) const { return strip(j / kStrip)(j % kStrip, j); }

  void load(const View& gram, Index i, Index first, Index end) const;
  template <class Strip>
  void subtract_earlier(const Strip& strip_of, Index rows, Index rows_end, Index first_term,
                        Index first, Index end) const;
  void finish_tile(const View& row, Index first, Index j) const;
  void factor_group(const View& gram, Index first, Index end, Probes& probes) const;
  void factor_tile(Index j, Probes& probes) const;

  Index size_;
  Matrix storage_;
};

}  // namespace fast_ols
