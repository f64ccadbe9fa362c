#include "core/many/shuffled_groups.hpp"

#include <cfenv>

#include "core/data/raw_panel.hpp"
#include "core/many/fit_queue.hpp"

namespace fast_ols {
namespace {

// One thread's range of groups. Each group's rows are added in order, whatever the range.
class GroupRange {
 public:
  GroupRange(const FitSet& fits, const Partition& partition, Range groups, Workers& workers)
      : fits_(fits),
        table_(fits.table),
        partition_(partition),
        groups_(groups),
        workers_(workers),
        layout_{1 + table_.columns()},
        sums_(Matrix::zeros(layout_.size() * groups.count, 1, Digits::float64)),
        panel_(table_, fits.reading.missing),
        totals_(groups.count) {}

  // Returns false if a square underflowed, or is not finite.
  bool sum() {
    std::feclearexcept(FE_UNDERFLOW);
    for (Index row = 0; row < table_.rows(); row += kPanelRows) {
      const View panel = panel_.read(table_.all_rows().part(row, kPanelRows));
      add(panel, row, panel_.upcoming(table_.all_rows().part(row + kPanelRows, kPanelRows)));
      if (row % (64 * kPanelRows) == 0) workers_.checkpoint();
    }
    return !std::fetestexcept(FE_UNDERFLOW) && is_finite(sums_) &&
           std::all_of(totals_.begin(), totals_.end(), is_finite);
  }

  void fit(const GroupSet& all, std::vector<std::uint8_t>& fitted) {
    FitQueue queue(fits_, Digits::float64, workers_, GroupSums::kMostTerms);
    queue.start(all.relations);
    const PackedSums packed{table_.features(), table_.targets()};
    for (Index g = 0; g < groups_.count; ++g) {
      const View sums = sums_of(g), slot = queue.vacant_sums(1);
      const auto rows = static_cast<Index>(sums(GroupSums::kRows));
      if (!totals_[g].empty()) flush(g);
      const View products = totals_[g].empty() ? sums : totals_[g];
      for (Index j = 0, entry = 0; j < layout_.columns; ++j) {
        for (Index i = 0; i < packed.earlier(j); ++i)
          slot(0, entry++) = products(layout_.start(j) + i);
        slot(0, entry++) = products(layout_.start(j) + j);
      }
      queue.set_centres(&sums(layout_.centre() + 1), 1);
      queue.push(groups_.first + g, all.pending(groups_.first + g, rows));
      fitted[groups_.first + g] = true;
    }
    for (Index g : queue.finish()) fitted[g] = false;
  }

 private:
  static constexpr Index kPanelRows = kMaxPanelRows;

  View sums_of(Index g) const { return sums_.row_range(g * layout_.size(), layout_.size()); }

  void add(const View& panel, Index first_row, Upcoming next) {
    const std::int32_t* codes = partition_.codes() + first_row;
    const Range groups = groups_;
    ScatteredRows::Entry own[kPanelRows + ScatteredRows::kLookahead];
    Index count = 0;
    for (std::int32_t i = 0; i < panel.rows; ++i) {
      own[count] = {i, static_cast<std::int32_t>(codes[i] - groups.first)};
      count += static_cast<std::uint32_t>(codes[i] - groups.first) < groups.count;
    }
    std::fill_n(own + count, ScatteredRows::kLookahead, ScatteredRows::Entry{});
    for (Index done = 0; done < count;) {
      const Index fetched = std::min(done, next.count);
      const Upcoming upcoming{next.pieces + fetched, next.count - fetched};
      done += kernels().scatter({panel, own + done, count - done, sums_.hi, upcoming});
      const Index last = own[done - 1].group;
      if (sums_of(last)(GroupSums::kTerms) == GroupSums::kMostTerms) flush(last);
    }
  }

  // Moves a group's sums to its double-double total, before their rounding builds up.
  void flush(Index g) {
    const View products = sums_of(g).row_range(0, layout_.centre());
    if (totals_[g].empty()) totals_[g] = Matrix::zeros(products.rows, 1, Digits::extended);
    kernels().add(totals_[g], products);
    const double rows = products(GroupSums::kRows);
    fill_zero(products);
    products(GroupSums::kRows) = rows;
  }

  const FitSet& fits_;
  const Table& table_;
  const Partition& partition_;
  Range groups_;
  Workers& workers_;
  GroupSums layout_;
  Matrix sums_;
  RawPanel panel_;
  std::vector<Matrix> totals_;
};

bool suits(const FitSet& fits, const Partition& partition) {
  // The sums may take as much memory as the partition's order would, or a cache's worth.
  constexpr Index kCachedCells = 1 << 19;
  const GroupSums layout{1 + fits.table.columns()};
  const Index rows = fits.table.rows();
  if (partition.is_arranged() || fits.reading.effort == Effort::extended || !suits_lanes(fits) ||
      fits.table.features() == 0 || layout.columns > GroupSums::kMostColumns ||
      layout.size() * partition.groups() > std::max(rows, kCachedCells)) {
    return false;
  }
  // A group is one thread's work here, so none may hold most of the rows.
  for (Index g = 0; g < partition.groups(); ++g) {
    if (2 * partition.size(g) > rows) return false;
  }
  return true;
}

}  // namespace

void fit_shuffled_groups(const GroupSet& all, std::vector<std::uint8_t>& fitted, Workers& workers) {
  const FitSet& fits = all.fits;
  const Partition& partition = all.partition;
  if (!suits(fits, partition)) return;
  // Every range reads every row, so many would only compete for memory.
  constexpr Index kFewestRows = 1 << 14, kMostRanges = 8;
  const Index rows = fits.table.rows();
  const Index ranges =
      workers.slots(std::min({partition.groups(), rows / kFewestRows, kMostRanges}));
  const auto bound = [&](Index range) {
    if (range == 0 || range == ranges) return range ? partition.groups() : 0;
    const Index g = partition.group_at(rows / ranges * range);
    return g + (partition.start(g) + partition.size(g) / 2 < rows / ranges * range);
  };
  std::atomic<bool> all_sound = true;
  workers.for_each(ranges, [&](Index range, int) {
    const Range groups{bound(range), bound(range + 1) - bound(range)};
    if (groups.count == 0) return;
    GroupRange own(fits, partition, groups, workers);
    if (own.sum()) return own.fit(all, fitted);
    all_sound = false;
  });
  // All or none, so that the ranges have no say in the bits.
  if (!all_sound) std::fill(fitted.begin(), fitted.end(), false);
}

}  // namespace fast_ols
