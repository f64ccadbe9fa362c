#include "core/many/windows.hpp"

#include <numeric>

#include "core/many/tolerances.hpp"

namespace fast_ols {
namespace {

constexpr double kAnyAge = std::numeric_limits<double>::infinity();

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
      if (g == rule_.unplaced_group) continue;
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
  return static_cast<std::uint64_t>(rule_.whole_times[row(now)]) -
         static_cast<std::uint64_t>(rule_.whole_times[row(position)]);
}

double Windows::age(Index position, Index now) const {
  if (rule_.halflife_counts_rows) return static_cast<double>(now - position);
  if (rule_.real_times) return rule_.real_times[row(now)] - rule_.real_times[row(position)];
  return position <= now ? static_cast<double>(whole_age(position, now))
                         : -static_cast<double>(whole_age(now, position));
}

bool Windows::has_left(Index position, Index now) const {
  if (rule_.length_counts_rows) {
    return rule_.whole_length > 0 &&
           static_cast<std::uint64_t>(now - position) >= rule_.whole_length;
  }
  if (position == now) return false;
  if (rule_.cutoffs) return rule_.whole_times[row(position)] <= rule_.cutoffs[row(now)];
  if (rule_.real_times) {
    const double passed = rule_.real_times[row(now)] - rule_.real_times[row(position)];
    return rule_.real_length > 0 && passed >= rule_.real_length;
  }
  return rule_.whole_length > 0 && whole_age(position, now) >= rule_.whole_length;
}

bool Windows::is_older(Index position, Index now, double halflives) const {
  return decays() && age(position, now) > halflives * rule_.halflife;
}

Index Windows::first_within(Index now, double halflives) const {
  const Index group = partition_.group_at(now);
  Index low = group == rule_.unplaced_group ? now : partition_.start(group), high = now;
  while (low < high) {
    const Index middle = std::midpoint(low, high);
    if (has_left(middle, now) || is_older(middle, now, halflives)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// Moves a window along a group, a row at a time, and keeps up what is known of its rows.
class Windows::Cursor {
 public:
  // Stands just before the window that ends at `now`.
  Cursor(const Windows& windows, Index now) : windows_(windows) {
    const Categories* categories = windows.fits_.categories;
    if (categories && !categories->factors.empty()) levels_.emplace(*categories);
    first_ = end_ = windows.first_within(now, kHorizonHalflives);
    oldest_ = windows.first_within(now, kAnyAge);
    recent_ = windows.first_within(now, kRecentHalflives);
    while (levels_ && end_ < now) count_levels(end_++, 1);
    end_ = now;
  }

  void start_group() {
    while (levels_ && first_ < end_) count_levels(first_++, -1);
    oldest_ = first_ = recent_ = end_;
    peak_mass_ = kAnyAge;
  }

  // To the next window, whose group starts at `start`.
  Window advance(Index start, bool ends_group) {
    const Index now = end_++, before = first_;
    while (windows_.has_left(oldest_, now)) ++oldest_;
    while (windows_.rule_.cutoffs && oldest_ > start && !windows_.has_left(oldest_ - 1, now)) {
      --oldest_;
    }
    first_ = windows_.decays() ? first_no_older(first_, kHorizonHalflives) : oldest_;
    Window window{first_, now, windows_.usable(oldest_, end_), 0, 0, false, false, ends_group};
    if (levels_) {
      count_levels(now, 1);
      for (Index at = before; at < first_; ++at) count_levels(at, -1);
      for (Index at = first_; at < before; ++at) count_levels(at, 1);
      window.lacking = static_cast<std::int32_t>(levels_->lacking_parameters());
    }
    const PendingFit pending{.record = 0, .lacking = window.lacking};
    window.is_early = static_cast<double>(end_ - start) < windows_.fits_.asked_obs(pending);
    if (windows_.decays()) {
      recent_ = first_no_older(recent_, kRecentHalflives);
      const auto recent = static_cast<double>(windows_.usable(recent_, end_));
      window.has_few_recent_rows = recent < windows_.fits_.parameters(pending);
      window.mass = updated_mass(before);
    }
    return window;
  }

 private:
  Index first_no_older(Index from, double halflives) const {
    Index at = std::max(from, oldest_);
    while (windows_.is_older(at, end_ - 1, halflives)) ++at;
    while (windows_.rule_.cutoffs && at > oldest_ &&
           !windows_.is_older(at - 1, end_ - 1, halflives)) {
      --at;
    }
    return at;
  }

  void count_levels(Index position, Index by) {
    if (windows_.usable(position, position + 1)) levels_->change(windows_.row(position), by);
  }

  double mass_of(Index begin, Index end) const {
    Extended sum{};
    for (Index at = begin; at < end; ++at) {
      if (windows_.usable(at, at + 1)) sum = sum + extended(windows_.decay(at, end_ - 1));
    }
    return sum.hi;
  }

  // Subtracting leaves an error of the size of what was there, so a mass that has shrunk much is
  // summed afresh.
  double updated_mass(Index first_before) {
    constexpr double kMostShrinkage = 4;
    const Index now = end_ - 1;
    if (first_ >= first_before && first_ < now && peak_mass_ < kAnyAge) {
      const double step = windows_.decay(now - 1, now);
      mass_ = mass_ * step + static_cast<double>(windows_.usable(now, end_));
      peak_mass_ = std::max(peak_mass_ * step, mass_);
      mass_ -= mass_of(first_before, first_);
      if (kMostShrinkage * mass_ >= peak_mass_) return mass_;
    }
    return peak_mass_ = mass_ = mass_of(first_, end_);
  }

  const Windows& windows_;
  Index oldest_;  // the window's first position
  Index first_;   // the first that has not faded beyond the horizon
  Index recent_, end_;
  std::optional<LevelCounts> levels_;
  double mass_ = 0, peak_mass_ = kAnyAge;
};

std::vector<Index> Windows::task_bounds() const {
  // A row costs about ten times as much to solve as to sum.
  constexpr Index kWindowsPerTask = 4, kTaskCells = 1 << 15;
  const Index fewest = std::max<Index>(256, kTaskCells / (fits_.table.columns() + 2));
  std::vector<Index> bounds{0};
  for (Index at = 0; at < order_.count; bounds.push_back(at)) {
    const Index length = at - first_within(at, kHorizonHalflives);
    at = std::min(order_.count, at + std::max(fewest, length / kWindowsPerTask));
  }
  return bounds;
}

std::vector<Window> Windows::list(Index begin, Index end) const {
  const Index k = fits_.table.targets();
  std::vector<Window> windows;
  windows.reserve(end - begin);
  Index group = partition_.group_at(begin);
  Cursor cursor(*this, begin);
  for (Index now = begin; now < end; ++now) {
    while (now == partition_.start(group + 1)) ++group;
    const bool is_unplaced = group == rule_.unplaced_group;
    if (now == partition_.start(group) || is_unplaced) {
      cursor.start_group();
      std::fill_n(fits_.forecasts + row(now) * k, k, kNan);
    }
    if (is_unplaced) {
      write_blank(fits_, {.record = row(now)}, 0);
      fits_.findings[row(now)] = kTooEarly;
      continue;
    }
    const Window window =
        cursor.advance(partition_.start(group), now + 1 == partition_.start(group + 1));
    const PendingFit pending = plain_pending(window);
    const auto n_obs = static_cast<double>(window.n_obs), rows = static_cast<double>(pending.rows);
    const bool is_enough = n_obs >= fits_.least_obs(pending) && rows >= fits_.parameters(pending);
    if (rows > 0 && (fits_.frequency || is_enough)) {
      windows.push_back(window);
    } else {
      write_blank(fits_, pending, n_obs);
    }
  }
  return windows;
}

Run Windows::first_run(std::span<const Window> windows) const {
  const Index split = windows.front().last;
  Index pivot = split;
  while (usable(pivot, pivot + 1) == 0) --pivot;
  Index count = 1;
  for (; count < std::ssize(windows); ++count) {
    const Window& window = windows[count];
    if (window.first > pivot || window.first < windows[count - 1].first) break;
    if (is_older(split, window.last, kRunHalflives)) break;
  }
  return {windows.first(count), pivot};
}

}  // namespace fast_ols
