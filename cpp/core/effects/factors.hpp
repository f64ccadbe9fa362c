// The absorbed factors of some rows: which rows stay, and how the levels are connected.
#pragma once

#include "core/data/survey.hpp"

namespace fast_ols {

struct AbsorbedFactor {
  const std::int32_t* codes;  // for each row
  Index levels;

  bool has_valid_codes(Index rows) const;
};

struct Factors : std::vector<AbsorbedFactor> {
  Index rows = 0;

  Index count() const { return std::ssize(*this); }
  Index largest() const;  // the first of those with the most levels
  std::vector<Index> sizes() const;
};

// The sets of levels of two factors that rows connect.
struct Components {
  Index first, second;  // the factors
  Index count = 1;
  // For each level of the two factors, or -1 if it has no row. Empty if there is one component.
  std::vector<std::int32_t> of_first{}, of_second{};
};

// Each row's weight, and zero for one with a missing value. Empty if all are 1. Throws BadValue.
std::vector<double> usable_weights(const Table& table, Missing missing, Workers& workers);

class LevelGraph {
 public:
  // Drops rows without weight, and then singletons until none is left. `weights` are as
  // from `usable_weights`. The codes must outlive the graph.
  LevelGraph(Factors factors, std::vector<double> weights, bool frequency, Workers& workers);

  const Factors& factors() const { return factors_; }
  Index rows() const { return rows_; }  // that stay
  Index singletons() const { return singletons_; }

  // Weights are scaled by 2^-weight_exponent, so that the largest is about 1.
  int weight_exponent() const { return weight_exponent_; }
  bool is_uniform() const { return weights_.empty(); }  // Every row stays, with a weight of 1.
  const std::vector<double>& weights() const { return weights_; }
  double weight(Index row) const { return weights_.empty() ? 1 : weights_[row]; }
  const std::vector<double>& level_weights(Index factor) const { return level_weights_[factor]; }
  void mark_in_use(Index factor, bool* flags) const;  // for each level: whether it has a row
  double total_weight() const { return total_weight_; }

  // For every pair of factors, in the order (0, 1), (0, 2), (1, 2), (0, 3)...
  const std::vector<Components>& components() const { return components_; }
  const Components& components(Index first, Index second) const {
    return components_[second * (second - 1) / 2 + first];
  }

  // The parameters that the listed factors hold between them, the constant included. Each factor
  // loses as many as the most components that it forms with one before it.
  Index parameters(const std::vector<Index>& listed) const;

  // Whether all the rows of each level lie in one cluster.
  bool is_nested(Index factor, const std::int32_t* clusters) const;

 private:
  void drop_singletons(bool frequency, Workers& workers);
  void scale_weights();
  void weigh_levels(Workers& workers);
  Components connect(Index first, Index second) const;

  Factors factors_;
  std::vector<double> weights_;
  int weight_exponent_ = 0;
  double total_weight_ = 0;
  Index rows_ = 0, singletons_ = 0;
  std::vector<std::vector<double>> level_weights_;
  std::vector<Index> levels_in_use_;
  std::vector<Components> components_;
};

}  // namespace fast_ols
