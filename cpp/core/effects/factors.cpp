#include "core/effects/factors.hpp"

#include <limits>
#include <numeric>
#include <stdexcept>

namespace fast_ols {
namespace {

class DisjointSets {
 public:
  explicit DisjointSets(Index size) : parent_(size) {
    std::iota(parent_.begin(), parent_.end(), 0);
  }

  std::int32_t root(std::int32_t item) {
    while (parent_[item] != item) item = parent_[item] = parent_[parent_[item]];
    return item;
  }

  // Returns whether they were apart.
  bool join(std::int32_t a, std::int32_t b) {
    if (parent_[a] == parent_[b] || (a = root(a)) == (b = root(b))) return false;
    parent_[std::max(a, b)] = std::min(a, b);
    return true;
  }

 private:
  std::vector<std::int32_t> parent_;
};

}  // namespace

bool AbsorbedFactor::has_valid_codes(Index rows) const {
  const auto last = static_cast<std::uint32_t>(levels - 1);
  std::uint32_t signs = 0;
  for (Index i = 0; i < rows; ++i) signs |= codes[i] | (last - codes[i]);
  return signs >> 31 == 0;
}

Index Factors::largest() const {
  const auto fewer = [](const AbsorbedFactor& a, const AbsorbedFactor& b) {
    return a.levels < b.levels;
  };
  return std::max_element(begin(), end(), fewer) - begin();
}

std::vector<Index> Factors::sizes() const {
  std::vector<Index> levels;
  for (const AbsorbedFactor& factor : *this) levels.push_back(factor.levels);
  return levels;
}

std::vector<double> usable_weights(const Table& table, Missing missing, Workers& workers) {
  std::vector<double> weights(table.weighted() ? table.rows() : 0);
  std::atomic<bool> invalid = false;
  workers.for_ranges(std::ssize(weights), 1 << 16, [&](Index first, Index count) {
    for (Index i = first; i < first + count; i += kMaxPanelRows) {
      const Rows rows = table.all_rows().part(i, kMaxPanelRows);
      const View out{&weights[i], nullptr, rows.count, 1, rows.count};
      table.read(rows, table.columns(), out);
      if (!is_finite(out) || *std::min_element(out.hi, out.hi + out.rows) < 0) invalid = true;
    }
  });
  if (missing == Missing::raise && !invalid) return weights;
  const std::vector<std::uint8_t> usable = usable_rows(table, table.all_rows(), missing, workers);
  if (std::find(usable.begin(), usable.end(), 0) == usable.end()) return weights;
  weights.resize(table.rows(), 1);
  for (Index i = 0; i < table.rows(); ++i) weights[i] = usable[i] ? weights[i] : 0;
  return weights;
}

LevelGraph::LevelGraph(Factors factors, std::vector<double> weights, bool frequency,
                       Workers& workers)
    : factors_(std::move(factors)), weights_(std::move(weights)) {
  drop_singletons(frequency, workers);
  rows_ = factors_.rows - std::count(weights_.begin(), weights_.end(), 0.0);
  scale_weights();
  weigh_levels(workers);
  for (Index second = 1; second < factors_.count(); ++second) {
    for (Index first = 0; first < second; ++first) components_.push_back({first, second});
  }
  workers.for_each(std::ssize(components_), [&](Index pair, int) {
    components_[pair] = connect(components_[pair].first, components_[pair].second);
  });
}

// Leaves the count of each level's rows in `level_weights_`.
void LevelGraph::drop_singletons(bool frequency, Workers& workers) {
  const Index count = factors_.count(), rows = factors_.rows;
  const auto copies = [&](Index row) {
    return weight(row) == 0 ? 0 : frequency && weight(row) > 1 ? 2 : 1;
  };
  level_weights_.resize(count);
  std::atomic<bool> found = false;
  workers.for_each(count, [&](Index f, int) {
    // Integers, since sorted rows would wait for each float64 addition.
    std::vector<Index> tally(factors_[f].levels);
    const std::int32_t* codes = factors_[f].codes;
    if (is_uniform()) {
      for (Index i = 0; i < rows; ++i) ++tally[codes[i]];
    } else {
      for (Index i = 0; i < rows; ++i) {
        if (weights_[i] != 0) tally[codes[i]] += copies(i);
      }
    }
    level_weights_[f].assign(tally.begin(), tally.end());
    if (std::find(tally.begin(), tally.end(), 1) != tally.end()) found = true;
  });
  if (!found) return;

  // The exclusive or of a level's rows names the last one left.
  std::vector<std::vector<Index>> last(count);
  workers.for_each(count, [&](Index f, int) {
    last[f].resize(factors_[f].levels);
    for (Index i = 0; i < rows; ++i) {
      if (weight(i) != 0) last[f][factors_[f].codes[i]] ^= i;
    }
  });
  weights_.resize(rows, 1);
  std::vector<Index> waiting;
  for (Index f = 0; f < count; ++f) {
    for (Index level = 0; level < factors_[f].levels; ++level) {
      if (level_weights_[f][level] == 1) waiting.push_back(last[f][level]);
    }
  }
  while (!waiting.empty()) {
    const Index row = waiting.back();
    waiting.pop_back();
    if (weight(row) == 0) continue;
    weights_[row] = 0;
    if (++singletons_ % (1 << 16) == 0) workers.checkpoint();
    for (Index f = 0; f < count; ++f) {
      const std::int32_t level = factors_[f].codes[row];
      last[f][level] ^= row;
      if (--level_weights_[f][level] == 1) waiting.push_back(last[f][level]);
    }
  }
}

void LevelGraph::scale_weights() {
  double largest = 0;
  for (double weight : weights_) largest = std::max(largest, weight);
  weight_exponent_ = exponent_of(largest);
  if (weight_exponent_ == 0) return;
  const PowerOfTwo scale(-weight_exponent_);
  for (double& weight : weights_) {
    if (weight > 0 && (weight = scale(weight)) < std::numeric_limits<double>::min()) {
      throw std::range_error("the weights span too wide a range for float64");
    }
  }
}

void LevelGraph::weigh_levels(Workers& workers) {
  levels_in_use_.resize(factors_.count());
  workers.for_each(factors_.count(), [&](Index f, int) {
    std::vector<double>& sums = level_weights_[f];
    if (!is_uniform()) std::fill(sums.begin(), sums.end(), 0.0);
    for (Index i = 0; i < std::ssize(weights_); ++i) {
      if (weights_[i] != 0) sums[factors_[f].codes[i]] += weights_[i];
    }
    levels_in_use_[f] = std::ssize(sums) - std::count(sums.begin(), sums.end(), 0.0);
  });
  const std::vector<double>& finest = level_weights_[factors_.largest()];
  Extended total{};
  for (double weight : finest) total = total + extended(weight);
  total_weight_ = total.hi;
}

// Only the smaller factor's levels are joined, through one of them that stands for each level of
// the larger.
Components LevelGraph::connect(Index first, Index second) const {
  const bool first_is_larger = factors_[first].levels >= factors_[second].levels;
  const Index large = first_is_larger ? first : second, small = first + second - large;
  const std::int32_t *large_codes = factors_[large].codes, *small_codes = factors_[small].codes;
  Components result{first, second, levels_in_use_[small]};
  std::vector<std::int32_t> of_large(factors_[large].levels, -1);
  DisjointSets sets(factors_[small].levels);
  for (Index i = 0; i < factors_.rows && result.count > 1; ++i) {
    if (weight(i) == 0) continue;
    std::int32_t& anchor = of_large[large_codes[i]];
    if (anchor < 0) anchor = small_codes[i];
    result.count -= sets.join(anchor, small_codes[i]);
  }
  if (result.count <= 1) return result;

  std::vector<std::int32_t> of_small(factors_[small].levels, -1);
  for (std::int32_t level = 0, next = 0; level < factors_[small].levels; ++level) {
    if (level_weights_[small][level] == 0) continue;
    const std::int32_t root = sets.root(level);
    of_small[level] = root == level ? next++ : of_small[root];
  }
  for (std::int32_t& anchor : of_large) anchor = anchor < 0 ? -1 : of_small[anchor];
  result.of_first = std::move(first_is_larger ? of_large : of_small);
  result.of_second = std::move(first_is_larger ? of_small : of_large);
  return result;
}

void LevelGraph::mark_in_use(Index factor, bool* flags) const {
  for (double weight : level_weights_[factor]) *flags++ = weight > 0;
}

Index LevelGraph::parameters(const std::vector<Index>& listed) const {
  Index total = 0;
  for (Index factor : listed) {
    Index redundant = 0;
    for (Index other : listed) {
      if (other < factor) redundant = std::max(redundant, components(other, factor).count);
    }
    total += levels_in_use_[factor] - redundant;
  }
  return std::max<Index>(total, 1);
}

bool LevelGraph::is_nested(Index factor, const std::int32_t* clusters) const {
  const std::int32_t* codes = factors_[factor].codes;
  if (std::equal(codes, codes + factors_.rows, clusters)) return true;
  std::vector<std::int32_t> home(factors_[factor].levels, -1);
  for (Index i = 0; i < factors_.rows; ++i) {
    if (weight(i) == 0) continue;
    if (home[codes[i]] < 0) home[codes[i]] = clusters[i];
    if (home[codes[i]] != clusters[i]) return false;
  }
  return true;
}

}  // namespace fast_ols
