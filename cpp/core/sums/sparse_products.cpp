#include "core/sums/sparse_products.hpp"

#include <bit>

#include "core/sums/panel_products.hpp"
#include "core/sums/slot_sums.hpp"
#include "core/support/tolerances.hpp"

namespace fast_ols {
namespace {

// The sums of some rows, in split coordinates.
struct SplitSums {
  Sums dense;
  SlotSums slots;
};

// The sparse features that are full enough for the panel, which multiplies several at a time.
// A category has one entry in each row anyway, and gains only if that column needs a centre.
std::vector<bool> full_features(const Table& table, Rows rows) {
  constexpr Index kSample = 128;
  constexpr double kFullShare = 0.3, kFullShareOfCategory = 0.9;
  const Index count = std::min(kSample, rows.count);
  Index order[kSample];
  for (Index i = 0; i < count; ++i) order[i] = rows[(2 * i + 1) * rows.count / (2 * count)];
  std::vector<bool> full(table.features());
  Entries entries;
  for (const auto& [first, columns] : table.sparse_features()) {
    columns->list({0, count, order}, entries);
    if (entries.values.empty() || !columns->contrasts().empty()) continue;
    std::vector<Index> seen(columns->slots() + 1);
    for (const std::int32_t slot : entries.slots) ++seen[slot];
    const double least = (columns->is_exclusive() ? kFullShareOfCategory : kFullShare) * count;
    for (Index j = 0; j < columns->columns(); ++j) full[first + j] = seen[j] > least;
  }
  return full;
}

SplitSums sum_share(const Table& table, Rows rows, const Plan& plan, const Split& split,
                    const Matrix& guess, Workers& workers) {
  EntryReader reader(table, split, plan.scaling);
  Plan own = plan;
  own.scaling = reader.scaling();
  own.precision = std::max(plan.precision, Precision::float64);
  if (!guess.empty()) own.guess = guess.share(guess.row_range(1, split.leading() - 1));
  const Range targets{0, table.targets()};
  const SumsShape shape{split.leading() - 1, targets.count, plan.targets_only};
  const Index height = shape.panel_rows(own.precision);
  ProductPanel panel(reader.table(), own, targets, std::min(height, rows.count));
  const Matrix partial = shape.zeros(Digits::float64);
  SplitSums sums{{shape.zeros(Digits::extended), {}},
                 {split, shape.panel_columns(), !plan.targets_only}};

  View dense{};
  const auto use_entries = [&](const View& values) {
    dense = values;
    reader.weigh(values.column_range(0, 1), Digits::extended);
    if (guess.empty()) return;
    const View residuals = values.column_range(shape.leading(), targets.count);
    multiply(residuals, Update::subtract, values.column_range(0, 1), guess.row_range(0, 1));
    reader.add_product(residuals, guess.row_range(split.leading(), split.slots), -1);
  };
  for (Index i = 0, unflushed = 0; i < rows.count; i += height) {
    if (i % (64 * height) == 0) workers.checkpoint();
    const Rows some = rows.part(i, height);
    sums.dense.tally += panel.read(some, reader.list(some), use_entries);
    Upcoming upcoming = panel.upcoming(rows.part(i + some.count, height));
    bool changed = false;
    shape.for_patches([&](const Patch& patch) {
      changed |= panel.add_products(patch, patch.in(sums.dense.products), patch.in(partial),
                                    std::exchange(upcoming, {}));
    });
    if ((unflushed += changed) % kPanelsPerFlush == 0 && changed)
      flush(sums.dense.products, partial);
    sums.slots.add_rows(reader.entries(), dense);
  }
  flush(sums.dense.products, partial);
  return sums;
}

SplitSums sum_split(const Table& table, Rows rows, const Plan& plan, const Split& split,
                    Workers& workers) {
  Matrix guess;
  if (!plan.guess.empty()) {
    const Matrix with_constant =
        Matrix::zeros(1 + table.features(), table.targets(), Digits::extended);
    copy(with_constant.row_range(1, table.features()), plan.guess);
    guess = split.lift(with_constant, plan.scaling);
  }
  // A share has enough rows to pay for its tables, which stay within 256 MB if there are several.
  // It has few enough that the rounding of its sums stays below kExtendedNoise.
  constexpr Index kShares = 16, kFewestRows = 4096, kMostRows = 1 << 20, kMostCells = 1 << 24;
  const Index cells = SlotSums::cells(split, split.leading() + table.targets(), !plan.targets_only);
  const Index paid = rows.count / std::max(kFewestRows, cells / 32);
  const Index wanted = cells > kMostCells ? 1 : std::clamp<Index>(paid, 1, kShares);
  const Index shares =
      std::max<Index>(std::bit_floor<std::size_t>(wanted), count_steps(rows.count, kMostRows));
  const Index step = round_up(count_steps(rows.count, shares), kMaxPanelRows);
  return reduce(
      workers, count_steps(rows.count, step),
      [&](Index share, int) {
        return sum_share(table, rows.part(share * step, step), plan, split, guess, workers);
      },
      [](SplitSums& total, const SplitSums& part) {
        add_sums(total.dense, part.dense);
        total.slots.add(part.slots);
      });
}

// Writes sums in split coordinates as those of the table's columns, which `Sums` describes.
class Assembly {
 public:
  Assembly(const Table& table, const Plan& plan, const Split& split, Workers& workers)
      : shape_{table.features(), table.targets(), plan.targets_only},
        split_(split),
        workers_(workers),
        products_(shape_.leading() + 1, shape_.first_target() + shape_.targets, Digits::extended),
        place_{0} {
    for (Index j : split.in_panel) place_.push_back(1 + j);
    for (Index t = 0; t < shape_.targets; ++t) place_.push_back(shape_.leading() + t);
    workers.for_ranges(products_.columns, 64,
                       [&](Index j, Index count) { fill_zero(products_.column_range(j, count)); });
  }

  const Matrix& products() const { return products_; }

  void add_dense(const View& dense) const {
    const SumsShape own{split_.leading() - 1, shape_.targets, shape_.targets_only};
    for (Index j = 0; j < dense.columns; ++j) {
      const Index t = j - own.first_target();
      const Index to = t >= 0 ? shape_.leading() + t : place_[j];
      for (Index i = 0; i < (t >= 0 || own.targets_only ? own.leading() : j + 1); ++i) {
        add(place_[i], to, dense.get(i, j));
      }
      // With one target, the last row is that of the whole triangle.
      if (t >= 0)
        products_.set(shape_.leading(), shape_.first_target() + t, dense.get(own.leading(), j));
    }
  }

  void add_slots(const SlotSums& sums) const {
    for (Index s = 0; s < std::ssize(split_.runs); ++s) {
      const Split::Run& run = split_.runs[s];
      for (Index slot = 0; slot < run.columns->slots(); ++slot) {
        run.columns->for_columns_of(slot, [&](Index j, double factor) {
          for (Index d = 0; d < std::ssize(place_); ++d) {
            if (shape_.targets_only && d > 0 && d < split_.leading()) continue;
            add(1 + run.first_feature + j, place_[d],
                times(sums.with_dense().get(d, run.first_slot + slot), factor));
          }
        });
      }
      for (Index r = 0; r <= s && !shape_.targets_only; ++r) add_pairs(sums, r, s);
    }
  }

  // Takes column j of [1, X] about a centre.
  void shift(Index j, double centre) const {
    const Extended sum = cell(0, j).get(0), shifted = sum - times(products_.get(0, 0), centre);
    for (Index other = shape_.targets_only ? shape_.leading() : 1;
         other < shape_.leading() + shape_.targets; ++other) {
      add(j, other, -times(other == j ? sum + shifted : cell(0, other).get(0), centre));
    }
    cell(0, j).set(0, 0, shifted);
  }

 private:
  static Extended times(Extended value, double factor) {
    return factor == 1 ? value : value * extended(factor);
  }

  // Of two columns of [1, X, y], in either order.
  View cell(Index a, Index b) const {
    const Index i = std::min(a, b), j = std::max(a, b), t = j - shape_.leading();
    if (t >= 0) return products_.block(i, shape_.first_target() + t, 1, 1);
    return shape_.targets_only ? products_.block(j, 0, 1, 1) : products_.block(i, j, 1, 1);
  }

  void add(Index a, Index b, Extended value) const {
    const View to = cell(a, b);
    to.set(0, 0, to.get(0) + value);
  }

  void add_pairs(const SlotSums& sums, Index r, Index s) const {
    const SparseColumns &left = *split_.runs[r].columns, &right = *split_.runs[s].columns;
    const View out =
        products_.block(1 + split_.runs[r].first_feature, 1 + split_.runs[s].first_feature,
                        left.columns(), right.columns());
    if (left.contrasts().empty() && right.contrasts().empty()) {
      return sums.for_pairs(r, s, [&](Index a, Index b, Extended sum) { out.set(a, b, sum); });
    }
    // Kᵀ·S·K, one side at a time.
    const Matrix half = Matrix::zeros(left.columns(), right.slots(), Digits::extended);
    const auto add_half = [&](Index a, Index b, Extended sum) {
      left.for_columns_of(
          a, [&](Index i, double factor) { half.set(i, b, half.get(i, b) + times(sum, factor)); });
    };
    sums.for_pairs(r, s, [&](Index a, Index b, Extended sum) {
      add_half(a, b, sum);
      if (r == s && a != b) add_half(b, a, sum);
    });
    workers_.for_ranges(left.columns(), 128, [&](Index first, Index count) {
      for (Index b = 0; b < right.slots(); ++b) {
        right.for_columns_of(b, [&](Index j, double factor) {
          Extended share = extended(factor);
          if (r == s && j < first) return;
          multiply(out.block(first, j, count, 1), Update::add, half.block(first, b, count, 1),
                   view_of(share));
        });
      }
    });
  }

  SumsShape shape_;
  const Split& split_;
  Workers& workers_;
  Matrix products_;
  std::vector<Index> place_;  // of each column of the panel, in [1, X, y]
};

}  // namespace

bool has_many_slots(const Table& table) {
  // A run's entries cost about as much as this many more columns in a float64 panel.
  constexpr Index kColumnsPerRun = 8, kColumnsForAll = 12;
  Index excess = -kColumnsForAll;
  for (const auto& run : table.sparse_features()) excess += run.second->slots() - kColumnsPerRun;
  return excess > 0;
}

bool suits_sparse_products(const Table& table, const Plan& plan) {
  return !table.sparse_features().empty() && !plan.scaling.is_scaled() &&
         (plan.precision == Precision::extended || has_many_slots(table));
}

Sums sparse_products(const Table& table, Rows rows, const Plan& plan, Workers& workers) {
  if (rows.count == 0) {
    return {SumsShape{table.features(), table.targets(), plan.targets_only}.zeros(Digits::extended),
            {}};
  }
  std::vector<bool> promoted = full_features(table, rows);
  for (;;) {
    const Split split(table, [&](Index j, const SparseColumns&) { return bool{promoted[j]}; });
    const SplitSums sums = sum_split(table, rows, plan, split, workers);
    const Assembly assembly(table, plan, split, workers);
    assembly.add_dense(sums.dense.products);
    assembly.add_slots(sums.slots);
    const View products = assembly.products();
    bool holds = true;
    for (const Split::Run& run : split.runs) {
      for (Index j = run.first_feature; j < run.first_feature + run.columns->columns(); ++j) {
        if (promoted[j] || plan.scaling.centre[j] == 0) continue;
        const bool has_square = !plan.targets_only && run.columns->contrasts().empty();
        const Extended before = has_square ? products.get(1 + j, 1 + j) : Extended{};
        // Counts are exact about any centre. Other sums are only as good as their squares allow.
        const bool is_count = has_square && !table.weighted() && before.hi == products(0, 1 + j);
        assembly.shift(1 + j, plan.scaling.centre[j]);
        if (has_square && !is_count && before.hi > kOffCentre * products(1 + j, 1 + j)) {
          promoted[j] = true;
          holds = false;
        }
      }
    }
    if (holds) return {assembly.products(), sums.dense.tally};
  }
}

}  // namespace fast_ols
