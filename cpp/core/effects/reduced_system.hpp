// The equations for the effects, once the factor with the most levels is eliminated.
//
// The rows of one of its levels are a group. What is left is the sum, over groups, of the other
// factors' dummies centred within the group. A factor that is constant in a group has no part in
// that. Equal rows of a group are held once, and so are equal groups: as one pattern.
#pragma once

#include "core/effects/approximate_cholesky.hpp"
#include "core/effects/factors.hpp"

namespace fast_ols {

class ReducedSystem {
 public:
  ReducedSystem(const LevelGraph& graph, Workers& workers);

  // The levels that vary in some group. The effects of the others can be zero.
  Index unknowns() const { return std::ssize(levels_); }
  Index eliminated() const { return eliminated_; }
  struct Level {
    std::int32_t factor, code;
  };
  Level level(Index unknown) const { return levels_[unknown]; }

  std::vector<double> diagonal() const;

  // The Laplacians that the factors form one by one, side by side, and then a lone ground.
  WeightedGraph single_factors() const;
  // That of two factors without the eliminated one, with the second's sign turned.
  WeightedGraph pair_of_factors(Index first, Index second) const;

  // The right-hand side, from a block of level sums, which are multiplied by `scale`.
  template <class L>
  std::vector<L> right_side(const LevelTable& sums, Index block, L scale) const;

  // out = the system times x. `scratch` keeps its memory between calls.
  template <class L>
  void multiply(const std::vector<L>& x, std::vector<L>& out, std::vector<L>& scratch,
                Workers& workers) const;

  // Replaces the block of sums by the effects that go with the solution x.
  template <class L>
  void write_effects(const std::vector<L>& x, const LevelTable& sums, Index block) const;

 private:
  struct Pattern {
    Index first_row, first_entry;
    std::int32_t rows, width;  // Each row has an entry for each factor that varies.
    double weight, copies;
  };
  class Grouping;
  class Builder;

  const double* weights(const Pattern& pattern) const { return weights_ + pattern.first_row; }
  const std::int32_t* entries(const Pattern& pattern) const {
    return entries_ + pattern.first_entry;
  }
  template <class Visit>
  void for_constants(Index group, const Visit& visit) const;
  template <class L, int Width>
  void add_pattern(const Pattern& pattern, const L* x, L* out, L* differences) const;

  const LevelGraph& graph_;
  Index eliminated_;
  std::vector<Index> others_;
  std::vector<Level> levels_;
  std::vector<std::vector<std::int32_t>> unknown_of_;  // each other factor's levels, or -1
  std::vector<Pattern> patterns_;
  std::shared_ptr<void> weight_storage_, entry_storage_;
  double* weights_ = nullptr;             // of the patterns' rows
  std::int32_t* entries_ = nullptr;       // unknowns
  std::vector<std::int32_t> pattern_of_;  // each group, or -1
  std::vector<std::int32_t> constants_;   // for each group and other factor: its level, or -1
  std::vector<Index> share_ends_;         // among the patterns
  Index longest_ = 0;                     // of the patterns
};

// visit(the unknown of each level that is constant in the group)
template <class Visit>
void ReducedSystem::for_constants(Index group, const Visit& visit) const {
  for (std::size_t f = 0; f < others_.size(); ++f) {
    const std::int32_t code = constants_[group * others_.size() + f];
    if (code >= 0 && unknown_of_[f][code] >= 0) visit(unknown_of_[f][code]);
  }
}

template <class L>
std::vector<L> ReducedSystem::right_side(const LevelTable& sums, Index block, L scale) const {
  std::vector<L> side(unknowns()), by_pattern(patterns_.size());
  const L* of_groups = sums.lanes<L>(block, eliminated_);
  for (Index group = 0; group < std::ssize(pattern_of_); ++group) {
    if (pattern_of_[group] >= 0) by_pattern[pattern_of_[group]] += of_groups[group];
    for_constants(group, [&](Index unknown) { side[unknown] += of_groups[group]; });
  }
  for (std::size_t p = 0; p < patterns_.size(); ++p) {
    const Pattern& pattern = patterns_[p];
    const std::int32_t* entry = entries(pattern);
    for (Index i = 0; i < pattern.rows; ++i) {
      const L share = by_pattern[p] * (weights(pattern)[i] / pattern.weight);
      for (Index f = 0; f < pattern.width; ++f) side[*entry++] += share;
    }
  }
  for (Index u = 0; u < unknowns(); ++u) {
    side[u] = (sums.lanes<L>(block, levels_[u].factor)[levels_[u].code] - side[u]) * scale;
  }
  return side;
}

// Effects far along a chain are much larger than their differences, so rows are taken relative to
// the first, which is the heaviest. A `Width` of 0 stands for any.
template <class L, int Width>
FAST_OLS_INLINE void ReducedSystem::add_pattern(const Pattern& pattern, const L* x, L* out,
                                                L* differences) const {
  const Index width = Width ? Width : pattern.width, rows = pattern.rows;
  const std::int32_t* entry = entries(pattern);
  const double *weight = weights(pattern), copies = pattern.copies;
  const auto sum_of_row = [&](Index i) __attribute__((always_inline)) {
    L sum = x[entry[i * width]];
    for (Index f = 1; f < width; ++f) sum += x[entry[i * width + f]];
    return sum;
  };
  const L first = sum_of_row(0);
  L mean{};
  differences[0] = mean;
  for (Index i = 1; i < rows; ++i) mean += (differences[i] = sum_of_row(i) - first) * weight[i];
  mean = mean * (1 / pattern.weight);
  for (Index i = 0; i < rows; ++i) {
    const L centred = (differences[i] - mean) * (weight[i] * copies);
    for (Index f = 0; f < width; ++f) out[entry[i * width + f]] += centred;
  }
}

template <class L>
void ReducedSystem::multiply(const std::vector<L>& x, std::vector<L>& out, std::vector<L>& scratch,
                             Workers& workers) const {
  const Index shares = std::ssize(share_ends_), size = unknowns();
  const Index step = size + longest_ + kCacheLine;
  scratch.resize(shares * step);
  workers.for_each(shares, [&](Index share, int) {
    L *own = share ? &scratch[share * step] : out.data(),
      *differences = &scratch[share * step + size];
    std::fill_n(own, size, L{});
    for (Index p = share ? share_ends_[share - 1] : 0; p < share_ends_[share]; ++p) {
      switch (const Pattern& pattern = patterns_[p]; pattern.width) {
        case 1: add_pattern<L, 1>(pattern, x.data(), own, differences); break;
        case 2: add_pattern<L, 2>(pattern, x.data(), own, differences); break;
        default: add_pattern<L, 0>(pattern, x.data(), own, differences);
      }
    }
  });
  for (Index share = 1; share < shares; ++share) {
    for (Index u = 0; u < size; ++u) out[u] += scratch[share * step + u];
  }
}

template <class L>
void ReducedSystem::write_effects(const std::vector<L>& x, const LevelTable& sums,
                                  Index block) const {
  std::vector<L> means(patterns_.size());
  for (std::size_t p = 0; p < patterns_.size(); ++p) {
    const Pattern& pattern = patterns_[p];
    const std::int32_t* entry = entries(pattern);
    L sum{};
    for (Index i = 0; i < pattern.rows; ++i) {
      for (Index f = 0; f < pattern.width; ++f) sum += x[*entry++] * weights(pattern)[i];
    }
    means[p] = sum * (1 / pattern.weight);
  }
  L* of_groups = sums.lanes<L>(block, eliminated_);
  const std::vector<double>& group_weights = graph_.level_weights(eliminated_);
  for (Index group = 0; group < std::ssize(group_weights); ++group) {
    if (group_weights[group] == 0) continue;
    L effect = of_groups[group] * (1 / group_weights[group]);
    if (!pattern_of_.empty() && pattern_of_[group] >= 0) effect -= means[pattern_of_[group]];
    for_constants(group, [&](Index unknown) { effect -= x[unknown]; });
    of_groups[group] = effect;
  }
  for (Index factor : others_) std::fill_n(sums.lanes<L>(block, factor), sums.sizes()[factor], L{});
  for (Index u = 0; u < unknowns(); ++u) {
    sums.lanes<L>(block, levels_[u].factor)[levels_[u].code] = x[u];
  }
}

}  // namespace fast_ols
