// An owning matrix in float64 or double-double, and the few operations that the core needs.
#pragma once

#include <cmath>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "kernels/kernels.hpp"

namespace fast_ols {

enum class Digits : bool { float64, extended };

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

inline Digits digits_of(const View& view) { return view.lo ? Digits::extended : Digits::float64; }
inline Index round_up(Index value, Index step) { return (value + step - 1) / step * step; }
inline Index count_steps(Index value, Index step) { return (value + step - 1) / step; }
inline double square(double value) { return value * value; }
inline Extended extended(double value) { return {value, 0}; }

inline double times_two_to(double value, int exponent) {
  return exponent ? std::ldexp(value, exponent) : value;
}

inline Extended times_two_to(Extended value, int exponent) {
  return {times_two_to(value.hi, exponent), times_two_to(value.lo, exponent)};
}

inline int exponent_of(double magnitude) { return magnitude > 0 ? std::ilogb(magnitude) : 0; }

// A fast `times_two_to` for many values. It takes two steps, because 2^1074 is no float64.
class PowerOfTwo {
 public:
  explicit PowerOfTwo(int exponent)
      : half_(times_two_to(1.0, exponent / 2)), rest_(times_two_to(1.0, exponent - exponent / 2)) {}
  double operator()(double value) const { return value * half_ * rest_; }

 private:
  double half_, rest_;
};

inline Extended square_root(Extended value) {
  const Extended root = extended(std::sqrt(value.hi));
  return root.hi > 0 ? root + extended((value - root * root).hi / (2 * root.hi)) : root;
}

// Uninitialised memory that starts on a cache line.
std::shared_ptr<void> allocate(std::size_t bytes);

// Copies share their entries, so a matrix that has been handed on is no longer written to.
class Matrix : public View {
 public:
  Matrix() : View{} {}
  Matrix(Index height, Index width, Digits digits);  // The entries are not initialised.

  static Matrix zeros(Index height, Index width, Digits digits);
  static Matrix copy_of(const View& source, Digits digits);

  bool empty() const { return hi == nullptr; }
  Matrix share(const View& part) const;

 private:
  std::shared_ptr<void> storage_;
};

bool is_finite(const View& view);
void fill_zero(const View& view);
void copy(const View& to, const View& from);
void copy_transposed(const View& to, const View& from);
void mirror_upper(const View& symmetric);
void mirror_lower(const View& symmetric);
Matrix transposed(const View& view);

// Fixed entries in (-1, 1) with no pattern, to start a power iteration.
Matrix random_start(Index rows, Index columns);

// The rows and columns of a symmetric matrix that `indices` lists.
Matrix principal_part(const View& symmetric, const std::vector<Index>& indices);

// Column `a` of one matrix times column `b` of another.
Extended dot(const View& left, Index a, const View& right, Index b);

// Both work in the precision of `result`.
inline void multiply(const View& result, Update update, const View& left, const View& right) {
  kernels().multiply({result, update, left, right, false});
}

inline void multiply_transposed(const View& result, Update update, const View& left,
                                const View& right) {
  kernels().multiply({result, update, left, right, true});
}

inline Matrix product(const View& left, const View& right) {
  const Matrix result(left.rows, right.columns, Digits::extended);
  multiply(result, Update::assign, left, right);
  return result;
}

}  // namespace fast_ols
