#include "core/penalties/folds.hpp"

#include "core/fit/accumulate.hpp"
#include "core/sums/panel_products.hpp"

namespace fast_ols {
namespace {

// Rows are listed this many at a time, so that the lists do not grow with the data.
constexpr Index kListedRows = 1 << 19;

// The multipliers are odd, and have no pattern in their bits: the fractions of φ and √3.
std::uint64_t scrambled(std::uint64_t value) {
  value = (value + 1) * 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 32)) * 0xbb67ae8584caa73b;
  return (value ^ (value >> 29)) * 0x9e3779b97f4a7c15;
}

// The rows of each fold within a range, in order.
class FoldLists {
 public:
  explicit FoldLists(const Folds& folds)
      : folds_(folds), starts_(folds.count), ends_(folds.count) {}

  void list(Rows range) { folds_.codes ? sort(range) : deal(range); }

  // Consecutive rows are read faster without a list.
  Rows rows(Index fold) const {
    const Rows listed{starts_[fold], ends_[fold] - starts_[fold], order_.data()};
    const bool is_run = listed.count > 0 && listed[listed.count - 1] - listed[0] < listed.count;
    return is_run ? Rows{listed[0], listed.count} : listed;
  }

 private:
  void deal(Rows range) {
    const Index k = folds_.count, room = range.count / k + 2, end = range.begin + range.count;
    order_.resize(k * room);
    for (Index fold = 0; fold < k; ++fold) starts_[fold] = ends_[fold] = fold * room;
    Index run = (folds_.first_position + range.begin) / k;
    for (Index row = run * k - folds_.first_position; row < end; ++run) {
      auto fold = static_cast<Index>((scrambled(run) >> 32) * static_cast<std::uint64_t>(k) >> 32);
      for (const Index stop = std::min(row + k, end); row < stop; ++row) {
        if (row >= range.begin) order_[ends_[fold]++] = row;
        fold = fold + 1 == k ? 0 : fold + 1;
      }
    }
  }

  void sort(Rows range) {
    const std::span codes(folds_.codes + range.begin, range.count);
    order_.resize(range.count);
    std::ranges::fill(ends_, 0);
    for (const std::int32_t code : codes) {
      if (code >= 0) ++ends_[code];
    }
    for (Index fold = 0, start = 0; fold < folds_.count; ++fold) {
      starts_[fold] = start;
      start += std::exchange(ends_[fold], start);
    }
    for (Index i = 0; i < range.count; ++i) {
      if (codes[i] >= 0) order_[ends_[codes[i]]++] = range.begin + i;
    }
  }

  const Folds& folds_;
  std::vector<Index> order_, starts_, ends_;
};

// The float64 sums of all folds in one reading: each slab stays in cache while the folds take
// their rows from it.
std::vector<Sums> sum_together(const Table& table, const Folds& folds, const Plan& plan,
                               Workers& workers) {
  constexpr Index kTasks = 16, kFewestSlabs = 4;
  const Index height = longest_panel(plan.precision, table.features()), slab = height * folds.count;
  const Index step = slab * std::max(kFewestSlabs, count_steps(table.rows(), slab * kTasks));
  const auto sum_task = [&](Index task, int) {
    PanelSums adder(table, plan, {0, table.targets()}, false, height);
    FoldLists lists(folds);
    std::vector<Sums> sums(folds.count);
    for (Sums& own : sums) own.products = adder.zeros(Digits::extended);
    const Rows rows = table.all_rows().part(task * step, step);
    for (Index first = 0; first < rows.count; first += slab) {
      workers.checkpoint();
      lists.list(rows.part(first, slab));
      for (Index fold = 0; fold < folds.count; ++fold) {
        const Rows next = rows.part(std::min(rows.count, first + slab + fold * height), height);
        sums[fold].tally += adder.add(lists.rows(fold), sums[fold].products, {}, next);
        adder.flush(sums[fold].products);
      }
    }
    return sums;
  };
  return reduce(workers, count_steps(table.rows(), step), sum_task,
                [](std::vector<Sums>& total, const std::vector<Sums>& part) {
                  for (std::size_t i = 0; i < total.size(); ++i) add_sums(total[i], part[i]);
                });
}

bool suits_one_reading(const Table& table, const Folds& folds, const Reading& reading) {
  constexpr Index kMostFolds = 32, kMostColumns = 320, kFewestRowsPerColumn = 4;
  return reading.effort != Effort::extended && table.sparse_features().empty() &&
         folds.count <= kMostFolds && table.columns() <= kMostColumns &&
         table.rows() >= kFewestRowsPerColumn * folds.count * table.columns();
}

std::vector<Sample> sum_folds(const Table& table, const Folds& folds, const Reading& reading,
                              bool keep_rows, Workers& workers) {
  std::vector<Sample> samples(folds.count);
  std::vector<std::uint8_t> is_done(folds.count);
  if (!keep_rows && suits_one_reading(table, folds, reading)) {
    Plan plan{Scaling(table.columns()), Precision::float64, reading.missing};
    centre_on_sample(plan.scaling, table, table.all_rows(), plan.missing);
    std::vector<Sums> sums = sum_together(table, folds, plan, workers);
    workers.for_each(folds.count, [&](Index fold, int) {
      std::optional<Moments> moments = if_sound(std::move(sums[fold]), table, plan, workers);
      is_done[fold] = moments.has_value();
      if (moments) samples[fold].moments = std::move(*moments);
    });
    if (std::ranges::count(is_done, 0) == 0) return samples;
  }
  FoldLists lists(folds);
  for (Index first = 0; first == 0 || first < table.rows(); first += kListedRows) {
    lists.list(table.all_rows().part(first, kListedRows));
    for (Index fold = 0; fold < folds.count; ++fold) {
      if (is_done[fold] || (first > 0 && lists.rows(fold).count == 0)) continue;
      const Sample part = sample_of(table, lists.rows(fold), reading, keep_rows, workers);
      samples[fold] = first == 0 ? part : merge(samples[fold], part);
    }
  }
  return samples;
}

}  // namespace

std::vector<Sample> fold_samples(const Table& table, const Folds& folds, const Reading& reading,
                                 bool keep_rows, Workers& workers) {
  try {
    return sum_folds(table, folds, reading, keep_rows, workers);
  } catch (const BadValue&) {
    // The first of one fold need not be the first of all.
    check_values(table, table.all_rows(), reading.missing, workers);
    throw;
  }
}

Sample merge(const Sample& a, const Sample& b) {
  Sample total{merge(a.moments, b.moments), a.table, a.usable};
  total.usable.insert(total.usable.end(), b.usable.begin(), b.usable.end());
  std::ranges::sort(total.usable);
  return total;
}

std::vector<Sample> training_samples(const std::vector<Sample>& folds, Workers& workers) {
  const Index k = std::ssize(folds);
  // before[f] merges the folds up to f, and after[f] those from f on.
  std::vector<Sample> before = folds, after = folds, result(k + 1);
  const auto all = [&](Index tasks, const auto& body) {
    constexpr Index kCellsWorthThreads = 1 << 14;
    const Moments& moments = folds[0].moments;
    if (k * moments.features * moments.columns() >= kCellsWorthThreads) {
      return workers.for_each(tasks, body);
    }
    for (Index task = 0; task < tasks; ++task) body(task, 0);
  };
  all(2, [&](Index side, int) {
    for (Index f = 1; f + 1 < k; ++f) {
      if (side == 0) before[f] = merge(before[f - 1], folds[f]);
      if (side == 1) after[k - 1 - f] = merge(folds[k - 1 - f], after[k - f]);
    }
  });
  all(k + 1, [&](Index f, int) {
    result[f] = f == 0       ? after[1]
                : f == k     ? merge(before[k - 2], folds[k - 1])
                : f == k - 1 ? before[k - 2]
                             : merge(before[f - 1], after[f + 1]);
  });
  return result;
}

}  // namespace fast_ols
