#include "core/sums/cross_products.hpp"

#include <bit>

#include "core/sums/many_targets.hpp"
#include "core/sums/panel_products.hpp"
#include "core/sums/sparse_products.hpp"
#include "core/sums/strip_sums.hpp"

namespace fast_ols {
namespace {

// Up to this many features each thread sums whole triangles of dot products. Beyond it there are
// only a few.
constexpr Index kNarrowFeatures = 320;
// Columns in a block of a shared triangle, and targets taken at a time.
constexpr Index kBlockColumns = 96, kBlockTargets = 96;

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

Index work(const Patch& block) {
  if (block.shape == Shape::diagonal) return block.left.count;
  return block.left.count * block.right.count / (block.shape == Shape::upper ? 2 : 1);
}

// The largest come first, so that the threads finish together.
std::vector<Patch> blocks_of(const Pass& pass) {
  std::vector<Patch> blocks;
  pass.for_patches([&](const Patch& whole) {
    if (whole.shape != Shape::upper) return blocks.push_back(whole);
    for (Index j = 0; j < whole.right.count; j += kBlockColumns) {
      for (Index i = 0; i <= j && i < whole.left.count; i += kBlockColumns) {
        blocks.push_back({{i, std::min(kBlockColumns, whole.left.count - i)},
                          {j, std::min(kBlockColumns, whole.right.count - j)},
                          i == j ? Shape::upper : Shape::rectangle,
                          i,
                          j});
      }
    }
  });
  std::stable_sort(blocks.begin(), blocks.end(),
                   [](const Patch& a, const Patch& b) { return work(a) > work(b); });
  return blocks;
}

// Threads pack a slab of panels together, then each sums its own blocks of the one triangle.
Sums split_columns(const Pass& pass, Workers& workers) {
  // The slab's size leaves the bits alone. One thread does best with one that stays in cache.
  const Index height = pass.height();
  const Index slab_rows =
      std::min(kMaxPanelRows * std::bit_ceil<unsigned>(workers.slots(4)), kPanelsPerFlush * height);
  const std::vector<Patch> blocks = blocks_of(pass);
  std::vector<std::optional<ProductPanel>> panels(slab_rows / height);
  std::vector<Tally> tallies(panels.size());
  std::vector<Matrix> partials(blocks.size());
  Sums sums{pass.zeros(Digits::extended), {}};

  for (Index first = 0; first < pass.rows.count; first += slab_rows) {
    const Rows slab = pass.rows.part(first, slab_rows);
    const Index used = count_steps(slab.count, height);
    workers.checkpoint();
    workers.for_each(used, [&](Index i, int) {
      if (!panels[i])
        panels[i].emplace(pass.table, pass.plan, pass.target_range(), std::min(height, slab.count));
      tallies[i] +=
          panels[i]->read(slab.part(i * height, height), pass.adjustments.from(first + i * height));
    });
    workers.for_each(std::ssize(blocks), [&](Index task, int) {
      const View total = blocks[task].in(sums.products);
      Matrix& partial = partials[task];
      if (partial.empty()) partial = Matrix::zeros(total.rows, total.columns, Digits::float64);
      for (Index i = 0; i < used; ++i) panels[i]->add_products(blocks[task], total, partial);
      const Index done = first + slab.count;
      if (done == pass.rows.count || done % (kPanelsPerFlush * height) == 0) flush(total, partial);
    });
  }
  for (const Tally& tally : tallies) sums.tally += tally;
  return sums;
}

// Passing panels between cores is slow, so a few threads each take a share of the rows and a
// triangle. More threads than shares work on one share at a time, which gives the same bits.
Sums split_shares(const Pass& pass, Workers& workers) {
  // A share has enough rows to pay for its triangle, and all the triangles stay within 100 MB.
  constexpr Index kMostShares = 4, kFewestRows = 8192, kMostCells = 1 << 22;
  const Index affordable = kMostCells / (pass.leading() * pass.panel_columns());
  const auto shares = static_cast<Index>(std::bit_floor<std::size_t>(
      std::clamp<Index>(std::min(pass.rows.count / kFewestRows, affordable), 1, kMostShares)));
  const Index step = round_up(count_steps(pass.rows.count, shares), pass.height());
  std::vector<Sums> sums(shares);
  const auto sum_share = [&](Index share, int) {
    sums[share] = split_columns(pass.part(share * step, step), workers);
  };
  if (shares % workers.slots(shares + 1) == 0) {
    workers.for_each(shares, sum_share);
  } else {
    for (Index share = 0; share < shares; ++share) sum_share(share, 0);
  }
  const View total = sums[0].products;
  for (Index share = 1; share < shares; ++share) {
    sums[0].tally += sums[share].tally;
    workers.for_ranges(total.columns, kBlockColumns, [&](Index j, Index width) {
      const Index height = j + width <= pass.leading() ? j + width : total.rows;
      kernels().add(total.block(0, j, height, width),
                    sums[share].products.block(0, j, height, width));
    });
  }
  return sums[0];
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
  const bool wide = !pass.targets_only && pass.table.features() > kNarrowFeatures;
  return wide ? split_shares(pass, workers) : split_rows(pass, workers);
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
