#include "core/partition.hpp"

#include <stdexcept>

namespace fast_ols {

Partition::Partition(Index groups, Index rows_in_each) : starts_(groups + 1) {
  for (Index g = 0; g <= groups; ++g) starts_[g] = g * rows_in_each;
}

// A counting sort. Each stretch of rows has its own counts, so there are few when groups are many.
Partition::Partition(const std::int32_t* codes, Index rows, Index groups, Workers& workers)
    : starts_(groups + 1) {
  constexpr Index kFewestRows = 1 << 16;
  const Index stretches = workers.slots(rows / std::max(kFewestRows, 4 * groups));
  const auto bound = [&](Index stretch) { return rows / stretches * stretch; };
  const auto end_of = [&](Index stretch) {
    return stretch + 1 == stretches ? rows : bound(stretch + 1);
  };
  std::vector<std::vector<Index>> places(stretches);
  std::atomic<bool> in_order = true;
  workers.for_each(stretches, [&](Index s, int) {
    const std::int32_t *first = codes + bound(s), *end = codes + end_of(s);
    const bool sorted = std::is_sorted(first - (s > 0), end);
    if (!sorted) in_order = false;
    std::vector<Index>& counts = places[s] = std::vector<Index>(groups);
    for (const std::int32_t* at = first; at < end;) {
      const std::int32_t code = *at, *run = at++;
      if (code < 0 || code >= groups) throw std::out_of_range("no such group");
      while (sorted && at < end && *at == code) ++at;
      counts[code] += at - run;
    }
  });
  for (Index g = 0; g < groups; ++g) {
    Index next = starts_[g];
    for (std::vector<Index>& counts : places) next += std::exchange(counts[g], next);
    starts_[g + 1] = next;
  }
  if (in_order) return;

  order_ = std::static_pointer_cast<Index>(allocate(rows * sizeof(Index)));
  workers.for_each(stretches, [&](Index s, int) {
    Index *order = order_.get(), *next = places[s].data();
    for (Index i = bound(s), end = end_of(s); i < end; ++i) {
      if (i % kFewestRows == 0) workers.checkpoint();
      order[next[codes[i]]++] = i;
    }
  });
}

}  // namespace fast_ols
