// Which rows each rolling fit covers, and with what decay. Everything here counts in positions:
// places in the partition's order, where each group's rows lie together.
#pragma once

#include <exception>
#include <span>

#include "core/data/partition.hpp"
#include "core/many/records.hpp"
#include "core/many/tolerances.hpp"

namespace fast_ols {

struct WindowRule {
  // A time for each row of the table, in one of two types, or none.
  const std::int64_t* whole_times = nullptr;
  const double* real_times = nullptr;
  // A window holds the rows whose age is below its length. Zero stands for no limit.
  std::uint64_t whole_length = 0;
  double real_length = 0;
  // Or, for each row, the latest whole time that its window leaves out. These may go back and
  // forth.
  const std::int64_t* cutoffs = nullptr;
  double halflife = 0;  // zero for no decay
  // Whether these two count ages in rows, as they must without times.
  bool length_counts_rows = true;
  bool halflife_counts_rows = true;
  // Rows of this group have no label or no time. They are in no window, and have none. It is last.
  Index unplaced_group = -1;
};

struct UnsortedTimes : std::exception {
  Index row, previous_row;
  UnsortedTimes(Index at, Index previous) : row(at), previous_row(previous) {}
  const char* what() const noexcept override { return "the times are not sorted"; }
};

// The positions from `first` to `last`, both included.
struct Window {
  Index first;
  Index last;
  Index n_obs;
  double mass;  // These are as in PendingFit.
  std::int32_t lacking;
  bool is_early, has_few_recent_rows;
  bool ends_group;
};

// Consecutive windows, whose starts do not go back, that all hold the usable row at `pivot`. That
// row is their centre: any other might have left a window, and a spike that is gone must leave no
// trace.
struct Run {
  std::span<const Window> windows;
  Index pivot;

  Index split() const { return windows.front().last; }  // Decay is measured from here.
};

class Windows {
 public:
  // Throws BadValue and UnsortedTimes.
  Windows(const FitSet& fits, const Partition& partition, const WindowRule& rule, Workers& workers);

  Rows rows(Index begin, Index end) const { return partition_.positions(begin, end); }
  bool decays() const { return rule_.halflife > 0; }
  Missing missing() const {
    return usable_before_.empty() ? Missing::raise : fits_.reading.missing;
  }

  // The bounds of tasks, each long enough to pay for summing its first window.
  std::vector<Index> task_bounds() const;

  // The windows that end in [begin, end). Those with too few rows get blank records instead.
  std::vector<Window> list(Index begin, Index end) const;

  // The rows of the windows that end in [begin, end), or very nearly.
  Rows rows_of_windows(Index begin, Index end) const {
    return rows(first_within(begin, kHorizonHalflives), end);
  }

  // The longest run at the start of these windows.
  Run first_run(std::span<const Window> windows) const;

  PendingFit pending(const Window& window, const Run& run) const {
    PendingFit pending = plain_pending(window);
    if (decays()) pending.weight_scale = decay(run.split(), window.last);
    return pending;
  }

  // The weight of the row at one position, as seen from another. It exceeds 1 for a later row.
  double decay(Index position, Index now) const {
    return std::exp2(-age(position, now) / rule_.halflife);
  }

 private:
  class Cursor;

  Index row(Index position) const { return order_[position]; }
  Index usable(Index begin, Index end) const {
    return usable_before_.empty() ? end - begin : usable_before_[end] - usable_before_[begin];
  }
  PendingFit plain_pending(const Window& window) const {
    return {.record = row(window.last),
            .rows = usable(window.first, window.last + 1),
            .n_obs = window.n_obs,
            .lacking = window.lacking,
            .next = window.ends_group ? -1 : row(window.last + 1),
            .is_early = window.is_early,
            .has_few_recent_rows = window.has_few_recent_rows,
            .mass = window.mass};
  }
  std::uint64_t whole_age(Index position, Index now) const;
  double age(Index position, Index now) const;  // in the units of the half-life
  bool has_left(Index position, Index now) const;
  bool is_older(Index position, Index now, double halflives) const;
  // In the window that ends at `now`, the first position that is no older than this.
  Index first_within(Index now, double halflives) const;
  void check_times(Workers& workers) const;

  const FitSet& fits_;
  const Partition& partition_;
  Rows order_;
  WindowRule rule_;
  std::vector<Index> usable_before_;  // empty if every row is usable
};

}  // namespace fast_ols
