#include "core/effects/reduced_system.hpp"

#include <bit>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "core/support/tolerances.hpp"

namespace fast_ols {
namespace {

constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

template <class T>
T* allocate_in(std::shared_ptr<void>& storage, Index count) {
  storage = allocate(count * sizeof(T));
  return static_cast<T*>(storage.get());
}

// Remembers the last item with each hash. Forgetting one only leaves a repeat unmerged.
class Recent {
 public:
  explicit Recent(Index most)
      : bits_(std::bit_width<std::size_t>(std::clamp<Index>(most, 1, 1 << 15))),
        items_(Index{1} << bits_, -1) {}
  Index& operator[](std::uint64_t hash) { return items_[hash * kGoldenRatio >> (64 - bits_)]; }

 private:
  int bits_;
  std::vector<Index> items_;
};

}  // namespace

// The other factors' codes and the weights of the rows that stay, group by group. They are copies,
// unless the rows are in that order already.
class ReducedSystem::Grouping {
 public:
  Grouping(const LevelGraph& graph, Index eliminated, const std::vector<Index>& others)
      : starts_(graph.factors()[eliminated].levels + 2), storage_(others.size() + 1) {
    const Index rows = graph.factors().rows;
    const std::int32_t* groups = graph.factors()[eliminated].codes;
    if (graph.is_uniform()) {
      const std::vector<double>& counts = graph.level_weights(eliminated);
      std::copy(counts.begin(), counts.end(), starts_.begin() + 2);
    } else {
      weights_ = graph.weights().data();
      for (Index i = 0; i < rows; ++i) starts_[groups[i] + 2] += weights_[i] != 0;
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (Index factor : others) codes_.push_back(graph.factors()[factor].codes);
    std::int32_t descents = graph.rows() < rows;
    for (Index i = 1; i < rows; ++i) descents |= groups[i] < groups[i - 1];
    if (!descents) {
      starts_.erase(starts_.begin());
      return;
    }
    std::vector<std::int32_t*> codes;
    for (std::size_t f = 0; f < others.size(); ++f) {
      codes.push_back(allocate_in<std::int32_t>(storage_[f], graph.rows()));
    }
    double* weights = weights_ ? allocate_in<double>(storage_.back(), graph.rows()) : nullptr;
    for (Index i = 0; i < rows; ++i) {
      if (weight(i) == 0) continue;
      const Index place = starts_[groups[i] + 1]++;
      for (std::size_t f = 0; f < codes.size(); ++f) codes[f][place] = codes_[f][i];
      if (weights) weights[place] = weights_[i];
    }
    codes_.assign(codes.begin(), codes.end());
    weights_ = weights;
  }

  Rows rows(Index group) const { return {starts_[group], starts_[group + 1] - starts_[group]}; }
  const std::int32_t* codes(Index other) const { return codes_[other]; }
  double weight(Index row) const { return weights_ ? weights_[row] : 1; }

 private:
  std::vector<Index> starts_;
  std::vector<std::shared_ptr<void>> storage_;
  std::vector<const std::int32_t*> codes_;
  const double* weights_ = nullptr;
};

class ReducedSystem::Builder {
 public:
  Builder(ReducedSystem& system, const Grouping& grouping, Index groups)
      : system_(system),
        graph_(system.graph_),
        grouping_(grouping),
        recent_rows_(graph_.rows() / groups * 8),
        recent_patterns_(4 * groups) {}

  void add_group(Index group, Rows rows) {
    const Index count = std::ssize(system_.others_);
    std::int32_t* constants = &system_.constants_[group * count];
    varying_.clear();
    for (Index f = 0; f < count; ++f) {
      const std::int32_t* codes = grouping_.codes(f);
      Index i = 1;
      while (i < rows.count && codes[rows.begin + i] == codes[rows.begin]) ++i;
      if (i < rows.count) varying_.push_back({f, codes, system_.unknown_of_[f].data()});
      constants[f] = i < rows.count ? -1 : codes[rows.begin];
    }
    if (varying_.empty()) return;
    if (!repeats_last(rows)) last_pattern_ = find_or_add(write_rows(rows));
    last_rows_ = rows;
    system_.pattern_of_[group] = static_cast<std::int32_t>(last_pattern_);
    ++system_.patterns_[last_pattern_].copies;
  }

 private:
  struct Varying {
    Index factor;
    const std::int32_t* codes;
    std::int32_t* unknowns;
  };

  // As in a balanced panel.
  bool repeats_last(Rows rows) const {
    if (rows.count != last_rows_.count ||
        std::ssize(varying_) != system_.patterns_[last_pattern_].width) {
      return false;
    }
    for (const Varying& one : varying_) {
      for (Index i = 0; i < rows.count; ++i) {
        if (one.codes[rows.begin + i] != one.codes[last_rows_.begin + i]) return false;
      }
    }
    for (Index i = 0; !graph_.is_uniform() && i < rows.count; ++i) {
      if (grouping_.weight(rows.begin + i) != grouping_.weight(last_rows_.begin + i)) return false;
    }
    return true;
  }

  // Writes the distinct rows after the last pattern.
  Pattern write_rows(Rows rows) {
    const Index width = std::ssize(varying_);
    double* weights = system_.weights_ + rows_used_;
    std::int32_t* entries = system_.entries_ + entries_used_;
    Index distinct = 0, heaviest = 0;
    double total = 0;
    for (Index i = 0; i < rows.count; ++i) {
      std::int32_t* row = entries + distinct * width;
      std::uint64_t hash = 0;
      for (Index f = 0; f < width; ++f) {
        const std::int32_t code = varying_[f].codes[rows.begin + i];
        std::int32_t& unknown = varying_[f].unknowns[code];
        if (unknown < 0) [[unlikely]]
          unknown = add_unknown(varying_[f].factor, code);
        hash = (hash << 21) + (hash >> 43) + (row[f] = unknown);
      }
      const double weight = grouping_.weight(rows.begin + i);
      total += weight;
      Index& seen = recent_rows_[hash];
      const Index place = seen - rows_seen_;
      bool same = place >= 0;
      for (Index f = 0; same && f < width; ++f) same = row[f] == entries[place * width + f];
      if (same) {
        weights[place] += weight;
      } else {
        seen = rows_seen_ + distinct;
        weights[distinct++] = weight;
      }
    }
    if (distinct > std::numeric_limits<std::int32_t>::max()) {
      throw std::length_error("a level has too many rows");
    }
    rows_seen_ += distinct;
    for (Index i = 1; !graph_.is_uniform() && i < distinct; ++i) {
      if (weights[i] > weights[heaviest]) heaviest = i;
    }
    if (heaviest) {
      std::swap(weights[0], weights[heaviest]);
      std::swap_ranges(entries, entries + width, entries + heaviest * width);
    }
    return {rows_used_,
            entries_used_,
            static_cast<std::int32_t>(distinct),
            static_cast<std::int32_t>(width),
            total,
            0};
  }

  std::int32_t add_unknown(Index f, std::int32_t code) {
    system_.levels_.push_back({static_cast<std::int32_t>(system_.others_[f]), code});
    return static_cast<std::int32_t>(system_.levels_.size() - 1);
  }

  Index find_or_add(const Pattern& pattern) {
    const std::int32_t* entries = system_.entries(pattern);
    const double* weights = system_.weights(pattern);
    const Index size = Index{pattern.rows} * pattern.width;
    std::uint64_t hash = std::bit_cast<std::uint64_t>(pattern.weight + weights[0]) >> 7;
    for (Index i = 0; i < size; ++i) hash = hash * 33 + entries[i];
    Index& seen = recent_patterns_[hash];
    // Most patterns are new, and the hash spares a look at the memory of an old one.
    if (seen >= 0 && hashes_[seen] == hash) {
      const Pattern& old = system_.patterns_[seen];
      if (old.rows == pattern.rows && old.width == pattern.width &&
          std::equal(entries, entries + size, system_.entries(old)) &&
          std::equal(weights, weights + pattern.rows, system_.weights(old))) {
        return seen;
      }
    }
    system_.patterns_.push_back(pattern);
    hashes_.push_back(hash);
    system_.longest_ = std::max<Index>(system_.longest_, pattern.rows);
    rows_used_ += pattern.rows;
    entries_used_ += size;
    return seen = std::ssize(system_.patterns_) - 1;
  }

  ReducedSystem& system_;
  const LevelGraph& graph_;
  const Grouping& grouping_;
  Recent recent_rows_, recent_patterns_;
  std::vector<std::uint64_t> hashes_;
  std::vector<Varying> varying_;
  Index rows_used_ = 0, entries_used_ = 0, rows_seen_ = 0;
  Rows last_rows_{0, 0};
  Index last_pattern_ = 0;
};

ReducedSystem::ReducedSystem(const LevelGraph& graph, Workers& workers)
    : graph_(graph), eliminated_(graph.factors().largest()) {
  const Factors& factors = graph.factors();
  Index other_levels = 0;
  for (Index f = 0; f < factors.count(); ++f) {
    if (f == eliminated_) continue;
    others_.push_back(f);
    unknown_of_.emplace_back(factors[f].levels, -1);
    other_levels += factors[f].levels;
  }
  if (others_.empty()) return;
  if (other_levels >= std::numeric_limits<std::int32_t>::max()) {
    throw std::length_error("the factors have too many levels");
  }
  const Index groups = factors[eliminated_].levels;
  pattern_of_.assign(groups, -1);
  constants_.assign(groups * others_.size(), -1);
  // Only the pages that patterns come to fill are touched.
  weights_ = allocate_in<double>(weight_storage_, graph.rows());
  entries_ = allocate_in<std::int32_t>(entry_storage_, graph.rows() * std::ssize(others_));
  patterns_.reserve(groups);

  const Grouping grouping(graph, eliminated_, others_);
  Builder builder(*this, grouping, groups);
  for (Index group = 0; group < groups; ++group) {
    if (group % 256 == 0) workers.checkpoint();
    if (const Rows rows = grouping.rows(group); rows.count > 0) builder.add_group(group, rows);
  }

  // A share of a product has an output of its own, which must be small beside its rows.
  constexpr Index kMostShares = 16, kFewestRows = 1 << 14, kRowsPerUnknown = 8;
  const Index rows = patterns_.empty() ? 0 : patterns_.back().first_row + patterns_.back().rows;
  const Index most = rows / std::max(kFewestRows, kRowsPerUnknown * unknowns());
  const Index shares = std::bit_floor<std::size_t>(std::clamp<Index>(most, 1, kMostShares));
  for (Index share = 1; share <= shares; ++share) {
    const auto is_before = [&](const Pattern& p) { return p.first_row < rows * share / shares; };
    share_ends_.push_back(std::partition_point(patterns_.begin(), patterns_.end(), is_before) -
                          patterns_.begin());
  }
}

std::vector<double> ReducedSystem::diagonal() const {
  std::vector<double> result(unknowns()), within(unknowns());
  for (const Pattern& pattern : patterns_) {
    const std::int32_t *first = entries(pattern), *entry = first;
    for (Index i = 0; i < pattern.rows; ++i) {
      for (Index f = 0; f < pattern.width; ++f) within[*entry++] += weights(pattern)[i];
    }
    const double share = pattern.copies / pattern.weight;
    for (; first < entry; ++first) {
      const double own = std::exchange(within[*first], 0);
      result[*first] += own * std::max(pattern.weight - own, kRoundoff * pattern.weight) * share;
    }
  }
  return result;
}

WeightedGraph ReducedSystem::single_factors() const {
  WeightedGraph graph(unknowns() + 1);
  std::vector<Neighbour> star;
  for (const Pattern& pattern : patterns_) {
    for (Index f = 0; f < pattern.width; ++f) {
      star.clear();
      for (Index i = 0; i < pattern.rows; ++i) {
        star.push_back(
            {entries(pattern)[i * pattern.width + f], weights(pattern)[i] * pattern.copies});
      }
      graph.merge_repeats(star);
      graph.add_star(star);
    }
  }
  return graph;
}

WeightedGraph ReducedSystem::pair_of_factors(Index first, Index second) const {
  WeightedGraph graph(unknowns() + 1);
  const auto ground = static_cast<std::int32_t>(unknowns());
  for (const Pattern& pattern : patterns_) {
    const std::int32_t* entry = entries(pattern);
    for (Index i = 0; i < pattern.rows; ++i) {
      std::int32_t a = ground, b = ground;
      for (Index f = 0; f < pattern.width; ++f, ++entry) {
        if (levels_[*entry].factor == first) a = *entry;
        if (levels_[*entry].factor == second) b = *entry;
      }
      if (a != b) graph.add_edge(a, b, weights(pattern)[i] * pattern.copies);
    }
  }
  return graph;
}

}  // namespace fast_ols
