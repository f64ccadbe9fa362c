// The factorisation of a solution's XᵀX over its independent columns, for covariances.
#pragma once

#include "core/solve/cholesky.hpp"
#include "core/solve/ldlt.hpp"
#include "core/solve/solution.hpp"

namespace fast_ols {

std::vector<Index> independent_features(const Solution& solution);

// In float64 where that leaves covariances ten digits, and then the fit's own if it has one.
class GramFactor {
 public:
  GramFactor(const Solution& solution, Workers& workers);

  const Matrix& gram() const { return gram_; }
  Digits digits() const { return ldlt_ ? Digits::extended : Digits::float64; }

  void solve(const View& b) const { ldlt_ ? ldlt_->solve(b) : cholesky_->solve(b); }

  // out = L⁻ᵀ·D^-½, which is upper triangular and makes the columns orthonormal.
  void write_orthonormaliser(const View& out, Workers& workers) const;

 private:
  Matrix gram_;
  std::shared_ptr<const Cholesky> cholesky_;
  std::optional<Ldlt> ldlt_;
};

}  // namespace fast_ols
