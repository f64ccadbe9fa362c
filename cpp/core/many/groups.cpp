#include "core/many/groups.hpp"

#include <numeric>

#include "core/data/raw_panel.hpp"
#include "core/many/fit_queue.hpp"
#include "core/many/shuffled_groups.hpp"
#include "core/sums/panel_products.hpp"
#include "core/sums/sparse_products.hpp"

namespace fast_ols {
namespace {

// Beyond these sizes the full solver's overhead no longer shows. The rows stay within what
// `PanelSums` adds up between flushes.
constexpr Index kMostLaneRows = 3072;
constexpr Index kMostLaneTargets = 96;
// A group with sparse columns is summed by its entries from this many dense products on. Longer
// ones than this go to the full solver, which can share them among threads.
constexpr Index kFewestSparseProducts = 1 << 20;
constexpr Index kMostSparseLaneRows = 1 << 15;

struct Groups : GroupSet {
  const std::vector<std::uint8_t>& fitted;
  bool has_sparse_columns;

  bool suits_entries(Index g) const {
    const Index p = fits.table.features();
    return has_sparse_columns && (partition.size(g) * p * p >= kFewestSparseProducts ||
                                  partition.size(g) > kMostLaneRows);
  }

  bool suits_lanes(Index g) const {
    return partition.size(g) <= (has_sparse_columns ? kMostSparseLaneRows : kMostLaneRows) &&
           fast_ols::suits_lanes(fits) && fits.table.targets() <= kMostLaneTargets;
  }

  // In about the time that reading one cell takes.
  Index work(Index g) const {
    const Index columns = fits.table.columns() + 1, p = fits.table.features();
    return fitted[g] ? 0 : (partition.size(g) + 32 + 4 * p) * columns * (1 + p / 32);
  }

  void fit_whole(Index g, Effort effort, Workers& workers) const {
    const Rows rows = partition.rows(g);
    const PendingFit unread = pending(g, 0);
    if (!fits.frequency && static_cast<double>(rows.count) < fits.least_obs(unread)) {
      const auto usable = usable_rows(fits.table, rows, fits.reading.missing, workers);
      return write_blank(fits, unread, std::accumulate(usable.begin(), usable.end(), 0.0));
    }
    const Solution solution = fit_rows(fits, rows, {fits.reading.missing, effort}, workers);
    write_solution(fits, pending(g, solution.tally.rows), solution, workers);
  }
};

// Sums small groups in one precision, and solves them in lanes.
class GroupLanes {
 public:
  GroupLanes(const Groups& groups, Digits digits, Workers& workers)
      : groups_(groups),
        table_(groups.fits.table),
        workers_(workers),
        plan_{Scaling(table_.columns()), precision_of(digits), groups.fits.reading.missing},
        sums_(table_, plan_, {0, table_.targets()}, false, kMostLaneRows),
        total_(sums_.zeros(Digits::extended)),
        first_rows_(FitQueue::kSlots, table_.columns() + table_.weighted(), Digits::float64),
        queue_(groups.fits, digits, workers) {}

  // Returns the doubtful ones.
  std::vector<Index> fit(const std::vector<Index>& chosen) {
    const Partition& partition = groups_.partition;
    const Index count = std::ssize(chosen);
    queue_.start(groups_.relations);
    for (Index i = 0; i < count; ++i) {
      if (i % FitQueue::kSlots == 0) {
        read_first_rows(&chosen[i], std::min(FitQueue::kSlots, count - i));
      }
      const Rows rows = partition.rows(chosen[i]);
      choose_centre(rows, first_rows_.row_range(i % FitQueue::kSlots, 1));
      const Rows next = i + 1 < count ? partition.rows(chosen[i + 1]) : Rows{0, 0};
      const Index used = groups_.suits_entries(chosen[i]) ? add_entries(rows)
                                                          : sums_.add(rows, total_, {}, next).rows;
      move_sums_to_queue(rows);
      queue_.set_centres(plan_.scaling.centre.data(), 1);
      queue_.push(chosen[i], groups_.pending(chosen[i], used));
    }
    return queue_.finish();
  }

 private:
  Index add_entries(Rows rows) {
    const Sums sums = sparse_products(table_, rows, plan_, workers_);
    copy(total_, sums.products);
    return sums.tally.rows;
  }

  void read_first_rows(const Index* chosen, Index count) {
    Index order[FitQueue::kSlots];
    for (Index i = 0; i < count; ++i) order[i] = groups_.partition.rows(chosen[i])[0];
    table_.read({0, count, order}, 0, first_rows_.row_range(0, count));
  }

  // A row of the group is near enough. Should it be an outlier, the lanes see the loss.
  void choose_centre(Rows rows, const View& first) {
    double sum = 0;
    for (Index j = 0; j < table_.columns(); ++j) sum += plan_.scaling.centre[j] = first(0, j);
    if (std::isfinite(sum) && (!table_.weighted() || first(0, table_.columns()) > 0)) return;
    centre_on_sample(plan_.scaling, table_, rows, plan_.missing);
  }

  void move_sums_to_queue(Rows rows) {
    const View slot = queue_.vacant_sums(1);
    if (slot.lo) sums_.flush(total_);
    const View from = slot.lo ? total_ : sums_.take_unflushed();
    const PackedSums packed{table_.features(), table_.targets()};
    double squares = 0;
    for (Index j = 0, entry = 0; j < from.columns; ++j) {
      const Index last = packed.earlier(j);
      for (Index i = 0; i <= last; ++i) slot.set(0, entry++, from.get(i, j));
      squares += from(last, j);
    }
    fill_zero(from);
    if (!std::isfinite(squares)) check_values(table_, rows, plan_.missing, workers_);
  }

  const Groups& groups_;
  const Table& table_;
  Workers& workers_;
  Plan plan_;
  PanelSums sums_;
  Matrix total_, first_rows_;
  FitQueue queue_;
};

// The same in float64 for narrow groups, several to a panel, which spares each one's set-up.
class ShortGroupLanes {
 public:
  ShortGroupLanes(const Groups& groups, Workers& workers)
      : groups_(groups),
        workers_(workers),
        panel_(groups.fits.table, groups.fits.reading.missing),
        queue_(groups.fits, Digits::float64, workers) {}

  static bool suits(const Groups& groups, const std::vector<Index>& chosen) {
    const Table& table = groups.fits.table;
    // With more features the sums spill from the registers, which pays only in tiny groups.
    const Index longest = table.features() <= 3 ? kMaxPanelRows : 48;
    const auto is_short = [&](Index g) { return groups.partition.size(g) <= longest; };
    return table.features() > 0 && table.features() <= ShortGroups::kMostFeatures &&
           table.targets() == 1 && chosen.back() - chosen.front() + 1 == std::ssize(chosen) &&
           std::all_of(chosen.begin(), chosen.end(), is_short);
  }

  std::vector<Index> fit(const std::vector<Index>& chosen) {
    const Partition& partition = groups_.partition;
    queue_.start(groups_.relations);
    for (Index g = chosen.front(), end = chosen.back() + 1; g < end;) {
      const Index first = partition.start(g), most = std::min(queue_.room(), end - g);
      Index count = 1, used[FitQueue::kSlots];
      while (count < most && partition.start(g + count + 1) - first <= kMaxPanelRows) ++count;
      const Rows rows = partition.positions(first, partition.start(g + count));
      const Rows next = partition.all_rows().part(first + rows.count, rows.count);
      const View sums = queue_.vacant_sums(count);
      kernels().sum_groups({panel_.read(rows), &partition.start(g), sums,
                            queue_.vacant_centres(count), used, panel_.upcoming(next)});
      if (!is_finite(sums))
        check_values(groups_.fits.table, rows, groups_.fits.reading.missing, workers_);
      for (Index i = 0; i < count; ++i, ++g) queue_.push(g, groups_.pending(g, used[i]));
    }
    return queue_.finish();
  }

 private:
  const Groups& groups_;
  Workers& workers_;
  RawPanel panel_;
  FitQueue queue_;
};

void fit_all(const Groups& groups, Workers& workers) {
  // A group with more than this share of the work gets all the threads to itself.
  constexpr Index kTaskWork = 1 << 17, kShare = 32;
  const Index count = groups.partition.groups();
  const Effort effort = groups.fits.reading.effort;
  Index total = 0;
  for (Index g = 0; g < count; ++g) total += groups.work(g);
  const auto is_huge = [&](Index g) {
    return groups.work(g) > std::max(4 * kTaskWork, total / kShare) && !groups.suits_lanes(g);
  };
  std::vector<Index> bounds{0};
  for (Index g = 0, work = 0; g < count; ++g) {
    if (is_huge(g)) {
      groups.fit_whole(g, effort, workers);
    } else {
      work += groups.work(g);
    }
    if ((work >= kTaskWork && (g + 1 - bounds.back() >= kRowMultiple || !groups.suits_lanes(g))) ||
        g + 1 == count) {
      bounds.push_back(g + 1);
      work = 0;
    }
  }

  const Index tasks = std::ssize(bounds) - 1;
  PerSlot<ShortGroupLanes> brief(workers, tasks);
  PerSlot<GroupLanes> rounded(workers, tasks), exact(workers, tasks);
  workers.for_each(tasks, [&](Index task, int slot) {
    std::vector<Index> left, by_entries;  // The sums of entries are always extended.
    for (Index g = bounds[task]; g < bounds[task + 1]; ++g) {
      if (groups.fitted[g]) continue;
      if (groups.suits_lanes(g)) {
        (groups.suits_entries(g) ? by_entries : left).push_back(g);
      } else if (!is_huge(g)) {
        groups.fit_whole(g, effort, workers);
      }
    }
    if (!left.empty() && effort != Effort::extended) {
      left = ShortGroupLanes::suits(groups, left)
                 ? brief.get(slot, groups, workers).fit(left)
                 : rounded.get(slot, groups, Digits::float64, workers).fit(left);
    }
    left.insert(left.end(), by_entries.begin(), by_entries.end());
    if (!left.empty()) left = exact.get(slot, groups, Digits::extended, workers).fit(left);
    for (Index g : left) groups.fit_whole(g, Effort::extended, workers);
  });
}

}  // namespace

void fit_groups(const FitSet& fits, Partition partition, const std::int32_t* places,
                Workers& workers) {
  const Table& table = fits.table;
  const Relations relations = find_relations(fits, table.all_rows(), partition.groups(), workers);
  const std::vector<double> misfits = relations.misfits(table.all_rows(), workers);
  std::vector<std::uint8_t> fitted(partition.groups());
  const bool has_sparse_columns = !table.sparse_features().empty();
  Groups groups{
      {fits, partition, places, {}, relations.for_lanes(misfits)}, fitted, has_sparse_columns};
  if (fits.categories && !fits.categories->factors.empty()) {
    groups.lacking =
        lacking_parameters(*fits.categories, table, fits.reading.missing, partition, workers);
  }
  fit_shuffled_groups(groups, fitted, workers);
  if (std::all_of(fitted.begin(), fitted.end(), std::identity{})) return;
  partition.arrange(workers);
  try {
    fit_all(groups, workers);
  } catch (const BadValue&) {
    // Report the table's first, not whichever a thread met.
    check_values(table, table.all_rows(), fits.reading.missing, workers);
    throw;
  }
}

}  // namespace fast_ols
