#include "core/penalties/ridge_path.hpp"

#include <Eigen/Core>

#include "core/fit/accumulate.hpp"
#include "core/penalties/tolerances.hpp"

namespace fast_ols {
namespace {

// The reduction costs about as much as this many factorisations.
constexpr Index kFewestRidges = 5;

using Vector = Eigen::Map<Eigen::VectorXd>;

// result = leftᵀ·right, for a few columns on each side, which the kernel's lanes do not suit.
void few_dots(const View& result, const View& left, const View& right) {
  for (Index j = 0; j < left.columns; ++j) {
    result(j) = Vector(left.column(j), left.rows).dot(Vector(right.hi, left.rows));
  }
}

// A = Q·T·Qᵀ by Householder reflections, in float64. Eigen's is neither blocked nor built for wide
// vectors, and takes five times as long.
class Tridiagonal {
 public:
  explicit Tridiagonal(const View& symmetric, Workers& workers)
      : size_(symmetric.rows),
        reflectors_(Matrix::zeros(size_, size_, Digits::float64)),
        diagonal_(size_),
        beside_(size_) {
    const Matrix rest = Matrix::copy_of(symmetric, Digits::float64);
    for (Index first = 0; first < size_; first += kPanel) {
      workers.checkpoint();
      reduce_panel(rest.block(first, first, size_ - first, size_ - first), first);
    }
    for (Index j = 0; j < size_; ++j) {
      norm_ = std::max(norm_, std::abs(diagonal_[j]) + 2 * std::abs(beside_[j]));
    }
  }

  // Whether the smallest eigenvalue of T + ridge is large enough beside the norm.
  bool serves(double ridge) const {
    const double shift = ridge - (norm_ + ridge) / kReducedCondition;
    double pivot = 1;
    for (Index j = 0; j < size_ && pivot > 0; ++j) {
      pivot = diagonal_[j] + shift - (j > 0 ? square(beside_[j - 1]) / pivot : 0);
    }
    return ridge > 0 && ridge < kLargestSquare && pivot > 0;
  }

  // Column c of the result is (A + ridges[c])⁻¹ times that of b.
  Matrix solve(const View& b, const std::vector<double>& ridges) const {
    // With the systems along the lanes, every step is a product of whole columns.
    const Matrix x = Matrix::copy_of(transposed(b), Digits::float64);
    const Matrix pivots(x.rows, size_, Digits::float64), along(x.rows, 1, Digits::float64);
    const auto reflect = [&](Index j) {
      const View v = reflectors_.block(j + 1, j, size_ - j - 1, 1),
                 part = x.column_range(j + 1, v.rows);
      multiply(along, Update::assign, part, v);
      multiply_transposed(part, Update::subtract, along, v);
    };
    for (Index j = 0; j + 1 < size_; ++j) reflect(j);
    for (Index j = 0; j < size_; ++j) {
      for (Index c = 0; c < x.rows; ++c) {
        const double factor = j > 0 ? beside_[j - 1] / pivots(c, j - 1) : 0;
        pivots(c, j) = diagonal_[j] + ridges[c] - (j > 0 ? factor * beside_[j - 1] : 0);
        if (j > 0) x(c, j) -= factor * x(c, j - 1);
      }
    }
    for (Index j = size_ - 1; j >= 0; --j) {
      for (Index c = 0; c < x.rows; ++c) {
        x(c, j) = (x(c, j) - (j + 1 < size_ ? beside_[j] * x(c, j + 1) : 0)) / pivots(c, j);
      }
    }
    for (Index j = size_ - 2; j >= 0; --j) reflect(j);
    return transposed(x);
  }

 private:
  static constexpr Index kPanel = 16;

  // Reflection j is I - v·vᵀ, and takes v·wᵀ + w·vᵀ from the rest. Those updates wait in `pairs`
  // (v, w, v, w...) and `swapped` (w, v, w, v...) until the panel is done.
  void reduce_panel(const View& rest, Index first) {
    const Index n = rest.rows, width = std::min(kPanel, n);
    const Matrix pairs = Matrix::zeros(n, 2 * width, Digits::float64),
                 swapped = Matrix::zeros(n, 2 * width, Digits::float64),
                 dots(2 * width, 1, Digits::float64);
    for (Index j = 0; j < width; ++j) {
      const Index below = n - j - 1;
      multiply_transposed(rest.block(j, j, below + 1, 1), Update::subtract,
                          pairs.block(j, 0, below + 1, 2 * j), swapped.block(j, 0, 1, 2 * j));
      diagonal_[first + j] = rest(j, j);
      const View v = pairs.block(j + 1, 2 * j, below, 1),
                 w = pairs.block(j + 1, 2 * j + 1, below, 1);
      Vector along(v.hi, below), image(w.hi, below);
      const Vector column(rest.column(j) + j + 1, below);
      const double norm = column.norm();
      if (!(norm > kSmallestSquare * kRoundoff * kRoundoff)) continue;
      beside_[first + j] = -std::copysign(norm, column[0]);
      along = column;
      along[0] -= beside_[first + j];
      along /= std::sqrt(norm * std::abs(along[0]));

      multiply(w, Update::assign, rest.block(j + 1, j + 1, below, below), v);
      few_dots(dots, swapped.block(j + 1, 0, below, 2 * j), v);
      multiply(w, Update::subtract, pairs.block(j + 1, 0, below, 2 * j), dots.row_range(0, 2 * j));
      image -= along * (along.dot(image) / 2);
      copy(swapped.block(j + 1, 2 * j, below, 1), w);
      copy(swapped.block(j + 1, 2 * j + 1, below, 1), v);
      copy(reflectors_.block(first + j + 1, first + j, below, 1), v);
    }
    multiply_transposed(rest.block(width, width, n - width, n - width), Update::subtract,
                        pairs.row_range(width, n - width), swapped.row_range(width, n - width));
  }

  Index size_;
  Matrix reflectors_;
  std::vector<double> diagonal_, beside_;
  double norm_ = 0;
};

// Solves for the listed penalties, and refines once against the double-double moments.
void solve_reduced(const Moments& system, const Tridiagonal& reduced, Penalties penalties,
                   const std::vector<Index>& chosen, const View& result) {
  const Index p = system.features, k = system.targets, count = std::ssize(chosen) * k;
  const Matrix residual(p, count, Digits::extended);
  std::vector<double> ridges(count);
  for (Index c = 0; c < count; ++c) {
    ridges[c] = penalties[chosen[c / k]].ridge;
    copy(residual.column_range(c, 1), system.xy().column_range(c % k, 1));
  }
  const Matrix slopes = Matrix::copy_of(reduced.solve(residual, ridges), Digits::extended);
  multiply(residual, Update::subtract, system.xx(), slopes);
  for (Index c = 0; c < count; ++c) {
    Extended ridge = extended(ridges[c]);
    multiply(residual.column_range(c, 1), Update::subtract, slopes.column_range(c, 1),
             view_of(ridge));
  }
  kernels().add(slopes, reduced.solve(residual, ridges));
  for (Index c = 0; c < count; ++c) {
    store_slopes(system, c % k, slopes.column_range(c, 1),
                 result.column_range(chosen[c / k] * k + c % k, 1));
  }
}

}  // namespace

void store_solution(const Solution& solution, const View& columns) {
  const Index p = solution.features();
  const Scaling& scaling = solution.scaling;
  for (Index t = 0; t < solution.targets(); ++t) {
    Extended level = extended(scaling.centre[p + t]) + solution.by_target.get(Solution::kLevel, t);
    for (Index j = 0; j < p; ++j) {
      const Extended slope = solution.coef.get(j, t);
      columns.set(j, t, times_two_to(slope, scaling.exponent[p + t] - scaling.exponent[j]));
      level = level - extended(scaling.centre[j]) * slope;
    }
    columns.set(p, t, times_two_to(level, scaling.exponent[p + t]));
  }
}

Coefficients ridge_path(const Moments& moments, const Model& model, Penalties penalties,
                        Workers& workers) {
  const Index k = moments.targets, count = std::ssize(penalties);
  const Coefficients result(moments.features + 1, count * k, Digits::extended);
  std::vector<Index> served, others;
  std::optional<Tridiagonal> reduced;
  Moments system;
  if (count >= kFewestRidges && !moments.scaling.is_scaled()) {
    system = penalised_system(moments, model.intercept, {});
    reduced.emplace(system.xx(), workers);
  }
  for (Index i = 0; i < count; ++i) {
    (reduced && reduced->serves(penalties[i].ridge) ? served : others).push_back(i);
  }
  if (!served.empty()) solve_reduced(system, *reduced, penalties, served, result);
  for (const Index i : others) {
    workers.checkpoint();
    const Model plain{model.intercept, penalties[i].ridge, model.collinear};
    store_solution(solve(moments, plain, workers), result.column_range(i * k, k));
  }
  return result;
}

}  // namespace fast_ols
