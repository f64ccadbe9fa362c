#include "core/data/held_entries.hpp"

#include <algorithm>
#include <numeric>

#include "core/data/sparse_columns.hpp"

namespace fast_ols {

HeldEntries::HeldEntries(const Table& table, Rows rows) {
  auto blocks = table.sparse_features();
  std::erase_if(blocks, [](const auto& block) { return !block.second->contrasts().empty(); });
  if (blocks.empty()) return;
  is_held_.resize(table.features());
  for (const auto& [first, block] : blocks) {
    std::fill_n(is_held_.begin() + first, block->columns(), true);
  }
  Lines listed{{0}, {}};
  std::vector<Entries> lists(blocks.size());
  for (Index done = 0; done < rows.count; done += kMaxPanelRows) {
    const Rows part = rows.part(done, kMaxPanelRows);
    for (std::size_t b = 0; b < blocks.size(); ++b) blocks[b].second->list(part, lists[b]);
    for (Index i = 0; i < part.count; ++i) {
      for (std::size_t b = 0; b < blocks.size(); ++b) {
        for (Index at = lists[b].begin(i); at < lists[b].end(i); ++at) {
          if (lists[b].slots[at] == blocks[b].second->slots()) continue;
          listed.entries.push_back({blocks[b].first + lists[b].slots[at], lists[b].value(at)});
        }
      }
      listed.starts.push_back(std::ssize(listed.entries));
    }
  }
  by_column_ = listed.transposed(table.features());
  listed = {};
  by_row_ = by_column_.transposed(rows.count);
}

bool HeldEntries::holds_all() const {
  return !is_held_.empty() && std::find(is_held_.begin(), is_held_.end(), false) == is_held_.end();
}

std::vector<bool> HeldEntries::redundant_columns(Index features) const {
  std::vector<bool> redundant(features), has_own(by_row_.starts.size());
  for (Index j = 0; j < features; ++j) {
    if (!holds(j) || column(j).size() > 1) continue;
    redundant[j] = column(j).empty() || has_own[column(j)[0].place];
    if (!redundant[j]) has_own[column(j)[0].place] = true;
  }
  return redundant;
}

HeldEntries::Lines HeldEntries::Lines::transposed(Index count) const {
  std::vector<Index> ends(count + 1);
  for (const Entry& entry : entries) ++ends[entry.place + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  Lines result{std::vector<Index>(count + 1), std::vector<Entry>(entries.size())};
  for (Index i = 0; i + 1 < std::ssize(starts); ++i) {
    for (const Entry& entry : line(i)) result.entries[ends[entry.place]++] = {i, entry.value};
  }
  Index kept = 0;
  for (Index j = 0, at = 0; j < count; ++j) {
    while (at < ends[j]) {
      Entry sum = result.entries[at++];
      for (; at < ends[j] && result.entries[at].place == sum.place; ++at) {
        sum.value += result.entries[at].value;
      }
      if (sum.value != 0) result.entries[kept++] = sum;
    }
    result.starts[j + 1] = kept;
  }
  result.entries.resize(kept);
  return result;
}

}  // namespace fast_ols
