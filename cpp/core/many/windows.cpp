#include "core/many/windows.hpp"

#include <numeric>

namespace fast_ols {
namespace {

// Older rows weigh less than 1e-77 and are left out, so that no sum underflows.
constexpr double kHorizonHalflives = 256;
// A run ends after this long: its pivot has by then lost its weight, and is a poor centre.
constexpr double kRunHalflives = 64;

}  // namespace

Windows::Windows(const FitSet& fits, const Partition& partition, const WindowRule& rule,
                 Workers& workers)
    : fits_(fits), partition_(partition), order_(partition.all_rows()), rule_(rule) {
  if (rule.whole_times || rule.real_times) check_times(workers);
  const Table& table = fits.table;
  const auto flags = usable_rows(table, table.all_rows(), fits.reading.missing, workers);
  if (std::find(flags.begin(), flags.end(), 0) == flags.end()) return;
  usable_before_.resize(table.rows() + 1);
  for (Index i = 0; i < table.rows(); ++i)
    usable_before_[i + 1] = usable_before_[i] + flags[row(i)];
}

void Windows::check_times(Workers& workers) const {
  const auto check = [&](const auto* times) {
    for (Index g = 0; g < partition_.groups(); ++g) {
      for (Index i = partition_.start(g) + 1; i < partition_.start(g + 1); ++i) {
        if (i % (1 << 20) == 0) workers.checkpoint();
        if (times[row(i)] < times[row(i - 1)]) throw UnsortedTimes(row(i), row(i - 1));
      }
    }
  };
  rule_.real_times ? check(rule_.real_times) : check(rule_.whole_times);
}

// Unsigned, because the difference of two int64 may not fit one.
std::uint64_t Windows::whole_age(Index position, Index now) const {
  if (!rule_.whole_times) return now - position;
  return static_cast<std::uint64_t>(rule_.whole_times[row(now)]) -
         static_cast<std::uint64_t>(rule_.whole_times[row(position)]);
}

double Windows::age(Index position, Index now) const {
  if (rule_.real_times) return rule_.real_times[row(now)] - rule_.real_times[row(position)];
  return position <= now ? static_cast<double>(whole_age(position, now))
                         : -static_cast<double>(whole_age(now, position));
}

bool Windows::has_left(Index position, Index now) const {
  if (rule_.real_times) return rule_.real_length > 0 && age(position, now) >= rule_.real_length;
  return rule_.whole_length > 0 && whole_age(position, now) >= rule_.whole_length;
}

bool Windows::has_faded(Index position, Index now) const {
  return decays() && age(position, now) > kHorizonHalflives * rule_.halflife;
}

Index Windows::first_that_counts(Index now, bool with_faded) const {
  Index low = partition_.start(partition_.group_at(now)), high = now;
  while (low < high) {
    const Index middle = std::midpoint(low, high);
    if (has_left(middle, now) || (!with_faded && has_faded(middle, now))) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

std::vector<Index> Windows::task_bounds() const {
  // A row costs about ten times as much to solve as to sum.
  constexpr Index kWindowsPerTask = 4, kTaskCells = 1 << 15;
  const Index fewest = std::max<Index>(256, kTaskCells / (fits_.table.columns() + 2));
  std::vector<Index> bounds{0};
  for (Index at = 0; at < order_.count; bounds.push_back(at)) {
    const Index length = at - first_that_counts(at, false);
    at = std::min(order_.count, at + std::max(fewest, length / kWindowsPerTask));
  }
  return bounds;
}

std::vector<Window> Windows::list(Index begin, Index end) const {
  const Index k = fits_.table.targets();
  const double parameters = fits_.parameters();
  std::vector<Window> windows;
  windows.reserve(end - begin);
  Index group = partition_.group_at(begin);
  Index oldest = first_that_counts(begin, true), first = first_that_counts(begin, false);
  for (Index now = begin; now < end; ++now) {
    if (now == partition_.start(group + 1)) ++group;
    if (now == partition_.start(group)) {
      oldest = first = now;
      std::fill_n(fits_.forecasts + row(now) * k, k, kNan);
    }
    while (has_left(oldest, now)) ++oldest;
    first = std::max(first, oldest);
    while (has_faded(first, now)) ++first;
    const Window window{first, now, usable(oldest, now + 1),
                        now + 1 == partition_.start(group + 1)};
    const auto n_obs = static_cast<double>(window.n_obs);
    const auto weighty = static_cast<double>(usable(first, now + 1));
    if (fits_.frequency ? weighty > 0 : n_obs >= fits_.least_obs() && weighty >= parameters) {
      windows.push_back(window);
    } else {
      write_blank(fits_, plain_pending(window), n_obs);
    }
  }
  return windows;
}

Run Windows::first_run(std::span<const Window> windows) const {
  const Index split = windows.front().last;
  Index pivot = split;
  while (usable(pivot, pivot + 1) == 0) --pivot;
  const auto beyond = std::find_if(windows.begin(), windows.end(), [&](const Window& window) {
    return window.first > pivot ||
           (decays() && age(split, window.last) > kRunHalflives * rule_.halflife);
  });
  return {windows.first(beyond - windows.begin()), pivot};
}

}  // namespace fast_ols
