#include "core/sums/many_targets.hpp"

#include "core/sums/panel_products.hpp"

namespace fast_ols {
namespace {

// A strip of y stays in the first-level cache. Its rows are summed in one run, which at this length
// has the noise of a panel's lane.
constexpr Index kStripTargets = 32, kStripRows = 64;

class TargetBlock {
 public:
  TargetBlock(const Table& table, const Plan& plan, Index most_targets)
      : table_(table),
        scaling_(plan.scaling),
        leading_(1 + table.features()),
        panel_(table, plan.scaling, {0, 0}, kStripRows, Digits::float64, Missing::raise),
        strip_(kStripTargets, kStripRows, Digits::float64),
        partial_(Matrix::zeros(most_targets, leading_ + 1, Digits::float64)),
        total_(most_targets, leading_ + 1, Digits::extended) {}

  void sum(Rows rows, Range targets, const View& out, Workers& workers) {
    const Index first = table_.features() + targets.first;
    fill_zero(total_);
    for (Index i = 0; i < rows.count; i += kStripRows) {
      const Rows part = rows.part(i, kStripRows);
      panel_.read(part);
      upcoming_.clear();
      table_.list_memory(rows.part(i + kStripRows, kStripRows), first, targets.count, kPieceBytes,
                         upcoming_);
      for (Index t = 0, fetched = 0; t < targets.count; t += kStripTargets) {
        const Index count = std::min(kStripTargets, targets.count - t);
        const Index due = std::ssize(upcoming_) * (t + count) / targets.count;
        add(part, first + t, partial_.row_range(t, count),
            {upcoming_.data() + fetched, due - fetched});
        fetched = due;
      }
      if (i + part.count == rows.count || (i / kStripRows + 1) % kPanelsPerFlush == 0) {
        flush(total_, partial_);
        workers.checkpoint();
      }
    }
    copy_transposed(out, total_.row_range(0, targets.count));
  }

 private:
  void add(Rows rows, Index first_column, const View& sums, Upcoming upcoming) {
    const View strip = strip_.block(0, 0, sums.rows, rows.count);
    const View features = panel_.values().row_range(0, rows.count);
    table_.read_transposed(rows, first_column, strip);
    kernels().centre_strip(strip, scaling_.centre.data() + first_column, features.hi,
                           sums.column(0), sums.column(leading_));
    // Each step fetches one cache line of every piece, which may straddle one more.
    constexpr Index kStep = 4;
    for (Index j = 1, offset = 0; j < leading_; j += kStep, offset += kCacheLine) {
      const Index count = std::min(kStep, leading_ - j);
      if (offset > kPieceBytes) upcoming = {};
      kernels().multiply({sums.column_range(j, count), Update::add, strip,
                          features.column_range(j, count), false, upcoming, offset});
    }
  }

  const Table& table_;
  const Scaling& scaling_;
  Index leading_;
  Panel panel_;
  Matrix strip_, partial_, total_;  // each with a row for a target
  std::vector<const char*> upcoming_;
};

}  // namespace

bool suits_many_targets(const Table& table, Rows rows, const Plan& plan) {
  return table.targets() >= 8 * kStripTargets && plan.precision == Precision::float64 &&
         plan.missing == Missing::raise && plan.guess.empty() && !plan.scaling.is_scaled() &&
         !rows.order && !table.has_remainders();
}

void sum_many_targets(const Table& table, Rows rows, const Plan& plan, const View& out,
                      Workers& workers) {
  // A block's sums stay in the second-level cache, and X is read once for each block.
  constexpr Index kMostCells = 1 << 15, kMostTargets = 512, kFewestBlocks = 8;
  const Index k = table.targets();
  const Index step = round_up(
      std::min({kMostTargets, k / kFewestBlocks, kMostCells / out.rows + 1}), kStripTargets);
  const Index blocks = count_steps(k, step);
  PerSlot<TargetBlock> adders(workers, blocks);
  workers.for_each(blocks, [&](Index block, int slot) {
    const Range targets{block * step, std::min(step, k - block * step)};
    adders.get(slot, table, plan, step)
        .sum(rows, targets, out.column_range(targets.first, targets.count), workers);
  });
}

}  // namespace fast_ols
