#include "core/sums/cross_products.hpp"

#include "core/sums/many_targets.hpp"
#include "core/sums/panel_products.hpp"
#include "core/sums/sparse_products.hpp"
#include "core/sums/strip_sums.hpp"

namespace fast_ols {
namespace {

// Up to this many features, threads may each take a block of targets.
constexpr Index kNarrowFeatures = 320;
// Targets taken at a time.
constexpr Index kBlockTargets = 96;

// The work on one range of targets.
struct Pass : SumsShape {
  const Table& table;
  Rows rows;
  const Plan& plan;
  Index first;  // target
  Adjustments adjustments{};

  Range target_range() const { return {first, targets}; }
  Pass part(Index row, Index most) const {
    return {*this, table, rows.part(row, most), plan, first, adjustments.from(row)};
  }
  Index height() const { return panel_rows(plan.precision); }
};

// Rows in a task: enough to outweigh its set-up, and few enough to balance and to interrupt.
Index task_rows(const Pass& pass) {
  constexpr Index kFewestCycles = 50'000, kAmpleCycles = 400'000, kMostCycles = 30'000'000;
  constexpr Index kFewTasks = 8, kTasks = 32;
  const Index products = (pass.targets_only ? pass.targets : pass.panel_columns()) * pass.leading();
  const Index cycles_per_row = products / 16 + pass.panel_columns();
  const Index wanted = std::clamp(kAmpleCycles / cycles_per_row, pass.rows.count / kTasks,
                                  pass.rows.count / kFewTasks);
  const Index rows =
      std::clamp(wanted, kFewestCycles / cycles_per_row, kMostCycles / cycles_per_row);
  return round_up(std::max(rows, 4 * pass.height()), pass.height());
}

Sums split_rows(const Pass& pass, Workers& workers) {
  const Index step = task_rows(pass);
  const Index tasks = std::max<Index>(1, count_steps(pass.rows.count, step));
  PerSlot<PanelSums> adders(workers, tasks);
  const auto sum_task = [&](Index task, int slot) {
    PanelSums& adder = adders.get(slot, pass.table, pass.plan, pass.target_range(),
                                  pass.targets_only, pass.rows.count);
    Sums sums{pass.zeros(Digits::extended), {}};
    const Pass own = pass.part(task * step, step);
    sums.tally = adder.add(own.rows, sums.products, own.adjustments);
    adder.flush(sums.products);
    return sums;
  };
  return reduce(workers, tasks, sum_task, add_sums);
}

class RowReader : public PanelReader {
 public:
  RowReader(const Pass& pass, Index most)
      : pass_(pass), panel_(pass.table, pass.plan, pass.target_range(), most) {}

  View read(Range rows, Tally& tally) override {
    const Pass part = pass_.part(rows.first, rows.count);
    tally = panel_.read(part.rows, part.adjustments);
    return panel_.values();
  }

  Upcoming upcoming(Range rows) override {
    if (rows.count == 0) return {};
    return panel_.upcoming(pass_.rows.part(rows.first, rows.count), kStripPieceBytes);
  }

 private:
  const Pass& pass_;
  ProductPanel panel_;
};

Sums by_strips(const Pass& pass, Workers& workers) {
  const auto make_reader = [&](Index most) { return std::make_unique<RowReader>(pass, most); };
  return sum_strips({pass.rows.count, pass.panel_columns(), pass.leading(), false, make_reader},
                    pass.plan.precision, workers);
}

Sums run(const Pass& pass, Workers& workers) {
  if (!pass.targets_only && pass.rows.count > 0 && takes_strips(pass.plan.precision, pass.features))
    return by_strips(pass, workers);
  return split_rows(pass, workers);
}

}  // namespace

Sums cross_products(const Table& table, Rows rows, const Plan& plan, Workers& workers) {
  if (suits_sparse_products(table, plan)) return sparse_products(table, rows, plan, workers);
  const Index targets = table.targets();
  const Pass whole{{table.features(), targets, plan.targets_only}, table, rows, plan, 0};
  if (targets <= kBlockTargets) return run(whole, workers);

  // Many targets go in blocks, and only the first forms XᵀX.
  Sums sums{Matrix(whole.leading() + 1, whole.first_target() + targets, Digits::extended), {}};
  if (suits_many_targets(table, rows, plan)) {
    const Sums features =
        run({{table.features(), 0, plan.targets_only}, table, rows, plan, 0}, workers);
    copy(sums.products.column_range(0, whole.first_target()), features.products);
    sums.tally = features.tally;
    sum_many_targets(table, rows, plan, sums.products.column_range(whole.first_target(), targets),
                     workers);
    return sums;
  }
  std::vector<std::uint8_t> lacking;
  if (plan.missing == Missing::drop) lacking = lacking_a_target(table, rows, workers);
  const auto sum_block = [&](Index block, int) {
    const Index first = block * kBlockTargets;
    const SumsShape shape{table.features(), std::min(kBlockTargets, targets - first),
                          plan.targets_only || block > 0};
    const Pass pass{shape, table, rows, plan, first, {lacking.empty() ? nullptr : lacking.data()}};
    const Sums part = run(pass, workers);
    const Index skipped = block > 0 ? 1 : 0, width = part.products.columns - skipped;
    copy(sums.products.column_range(block > 0 ? whole.first_target() + first : 0, width),
         part.products.column_range(skipped, width));
    if (block == 0) sums.tally = part.tally;
  };
  const Index blocks = count_steps(targets, kBlockTargets);
  if (blocks * task_rows(whole) >= rows.count && table.features() <= kNarrowFeatures) {
    workers.for_each(blocks, sum_block);
  } else {
    for (Index block = 0; block < blocks; ++block) sum_block(block, 0);
  }
  return sums;
}

}  // namespace fast_ols
