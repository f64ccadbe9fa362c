// The middle of a robust covariance: the sum of the scores' outer products, taken row by row,
// over a moving window, or cluster by cluster.
#pragma once

#include <span>

#include "core/inference/scores.hpp"

namespace fast_ols {

// A sum of outer products. One variance may be a tiny part of it, so float64 products serve only
// while their rounding is small against the sum in every direction.
class Meat {
 public:
  explicit Meat(Index size)
      : sum_(Matrix::zeros(size, size, Digits::extended)), rounded_(size), allowance_(size) {}

  void add_rows(const View& rows, Workers& workers);
  void add(const Meat& other) { kernels().add(sum_, other.sum_); }

  // In the basis's coordinates, and as a covariance of the parameters.
  Matrix in_basis() const;
  Matrix covariance(const Basis& basis, Workers& workers) const;

 private:
  bool can_absorb(const View& products, Workers& workers);

  Matrix sum_;  // the upper triangle
  // Each column's square that was summed in float64, and how much is known to be harmless.
  std::vector<double> rounded_, allowance_;
  bool needs_extended_ = false;
};

// HC0 to HC3, before any small-sample factor: a Meat for each target.
std::vector<Meat> row_meat(const Table& table, const Solution& solution, const Basis& basis,
                           const Scoring& scoring, Workers& workers);

struct Clustering {
  const std::int32_t* codes;  // for each row of the table; -1 marks a cluster of that row alone
  // A row for each cluster, to add to: its count of rows, then its sum of scores for each target.
  View sums;
};

// Fills in the sums, and returns the meat of the rows that the last clustering leaves alone.
// Only the last of several may leave any.
std::vector<Meat> sum_by_cluster(const Table& table, const Solution& solution, const Basis& basis,
                                 const Scoring& scoring, std::span<const Clustering> clusterings,
                                 Workers& workers);

// Newey-West. Bartlett's weights are what squaring moving sums of lags + 1 scores gives, so the
// cost does not depend on the lags. Tables are added in time order.
class NeweyWest {
 public:
  NeweyWest(const Solution& solution, const Basis& basis, const Scoring& scoring, Index lags);

  void add(const Table& table, Workers& workers);

  // Each Meat is lags + 1 times too large.
  std::vector<Meat> finish(Workers& workers);

 private:
  struct Step {
    Index row;  // of the scores, or -1 for zeros
    double scale;
  };
  struct Window {
    Matrix recent;  // a ring of the last lags + 1 scores, and below it their sum
    Index oldest = 0;
  };

  void advance(Index target, const View& scores, std::vector<Step>& steps, Workers& workers);

  const Solution& solution_;
  const Basis& basis_;
  Scoring scoring_;
  Index length_;
  Matrix moving_sums_;
  std::vector<Window> windows_;
  std::vector<Meat> meat_;
};

}  // namespace fast_ols
