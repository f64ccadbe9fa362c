// The *meat* of a sandwich covariance is a sum of outer products of scores, or of sums of scores.
#pragma once

#include "core/inference/scores.hpp"

namespace fast_ols {

// The meat of some rows for each target, in [1, x - centre] or in the basis. Those of neighbouring
// rows merge.
struct Meat {
  bool in_basis = false;
  double noise = 0;              // the relative error of the products
  std::vector<Matrix> products;  // upper triangles, in double-double
  std::vector<double> lone_rows;
  // Of moving sums: the first and the last `lags` scores, which windows across a border still need.
  std::vector<Matrix> heads{}, tails{};

  static Meat zeros(bool in_basis, Index size, Index targets);
  void add(const Meat& other);  // leaves the heads and tails alone
  Meat copy() const;
};

// Adds up the outer products of rows, one panel at a time and on one thread.
class OuterProducts {
 public:
  OuterProducts(Index size, Precision precision);

  // `rows` is padded with zeros to a multiple of kRowMultiple.
  void add(const View& rows, Upcoming upcoming = {});
  Matrix total();
  double noise() const;

 private:
  Precision precision_;
  Matrix total_, partial_, bounds_;
  Index unflushed_ = 0;
};

// Ranges of rows for the threads, each of which keeps sums of so many cells.
std::vector<Rows> shares_of(Rows rows, Index width, Index cells);

// HC0 to HC3, before any small-sample factor. If `codes` are given, only the rows with a negative
// one count, each as a cluster of its own.
Meat row_meat(const Scoring& scoring, const std::int32_t* codes, Workers& workers);

}  // namespace fast_ols
