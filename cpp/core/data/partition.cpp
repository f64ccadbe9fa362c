#include "core/data/partition.hpp"

#include <stdexcept>

namespace fast_ols {

namespace {

constexpr Index kFewestRows = 1 << 16;

}  // namespace

Partition::Partition(Index groups, Index rows_in_each)
    : rows_(groups * rows_in_each), starts_(groups + 1) {
  for (Index g = 0; g <= groups; ++g) starts_[g] = g * rows_in_each;
}

Rows Partition::stretch(Index s, Index stretches) const {
  const Index step = count_steps(rows_, stretches);
  return Rows{0, rows_}.part(s * step, step);
}

// A counting sort. Each stretch of rows has its own counts, so there are few when groups are many.
Partition::Partition(const std::int32_t* codes, Index rows, Index groups, Workers& workers)
    : codes_(codes), rows_(rows), starts_(groups + 1) {
  const Index stretches = workers.slots(rows / std::max(kFewestRows, 2 * groups));
  counts_.resize(stretches);
  std::atomic<bool> in_order = true;
  workers.for_each(stretches, [&](Index s, int) {
    const Rows own = stretch(s, stretches);
    const std::int32_t *first = codes + own.begin, *end = first + own.count;
    const bool sorted = std::is_sorted(first - (s > 0), end);
    if (!sorted) in_order = false;
    std::vector<Index>& counts = counts_[s] = std::vector<Index>(groups);
    for (const std::int32_t* at = first; at < end;) {
      const std::int32_t code = *at, *run = at++;
      if (code < 0 || code >= groups) throw std::out_of_range("no such group");
      while (sorted && at < end && *at == code) ++at;
      counts[code] += at - run;
    }
  });
  for (Index g = 0; g < groups; ++g) {
    Index next = starts_[g];
    for (std::vector<Index>& counts : counts_) next += std::exchange(counts[g], next);
    starts_[g + 1] = next;
  }
  if (in_order) counts_.clear();
}

void Partition::arrange(Workers& workers) {
  if (is_arranged()) return;
  order_ = std::static_pointer_cast<Index>(allocate(rows_ * sizeof(Index)));
  workers.for_each(std::ssize(counts_), [&](Index s, int) {
    constexpr Index kLookahead = 16;
    Index *order = order_.get(), *next = counts_[s].data();
    const Rows own = stretch(s, std::ssize(counts_));
    for (Index i = own.begin, end = i + own.count; i < end; ++i) {
      if (i % kFewestRows == 0) workers.checkpoint();
      if (i + 2 * kLookahead < end) {
        __builtin_prefetch(next + codes_[i + 2 * kLookahead]);
        __builtin_prefetch(order + next[codes_[i + kLookahead]], 1);
      }
      order[next[codes_[i]]++] = i;
    }
  });
  counts_.clear();
}

}  // namespace fast_ols
