#include "core/many/levels.hpp"

namespace fast_ols {

Index Categories::lacking_parameters(const std::vector<Index>& present) const {
  Index lacking = 0;
  for (const Term& term : terms) {
    Index all = term.numbers, own = term.numbers;
    for (const auto& [factor, columns] : term.factors) {
      const bool has_base = columns < factors[factor].levels;
      all *= columns;
      own *= std::clamp<Index>(present[factor] - has_base, 0, columns);
    }
    lacking += all - own;
  }
  return lacking;
}

bool all_within(const std::int32_t* codes, Index count, std::int32_t least, Index limit) {
  if (limit <= least) return count == 0;
  // Unsigned, so that one comparison tests both ends.
  const auto first = static_cast<std::uint32_t>(least);
  const auto span = static_cast<std::uint32_t>(limit - least);
  std::uint32_t outside = 0;
  for (Index i = 0; i < count; ++i) outside |= static_cast<std::uint32_t>(codes[i]) - first >= span;
  return !outside;
}

void recode(const Table& codes, std::span<const std::int32_t> new_codes, std::int32_t* out,
            Workers& workers) {
  const auto count = static_cast<double>(new_codes.size());
  workers.for_ranges(codes.rows(), 128 * kMaxPanelRows, [&](Index first, Index size) {
    double cells[kMaxPanelRows];
    for (Index done = 0; done < size; done += kMaxPanelRows) {
      const Rows rows = Rows{first, size}.part(done, kMaxPanelRows);
      codes.read(rows, 0, {cells, nullptr, rows.count, 1, kMaxPanelRows});
      for (Index i = 0; i < rows.count; ++i) {
        const bool is_code = cells[i] >= 0 && cells[i] < count;
        out[rows.begin + i] = is_code ? new_codes[static_cast<std::int32_t>(cells[i])] : -1;
      }
    }
  });
}

LevelCounts::LevelCounts(const Categories& categories)
    : categories_(categories), present_(categories.factors.size()) {
  for (const Categories::Factor& factor : categories.factors) counts_.emplace_back(factor.levels);
}

void LevelCounts::change(Index row, Index by) {
  for (Index f = 0; f < std::ssize(counts_); ++f) {
    const std::int32_t code = categories_.factors[f].codes[row];
    if (code < 0) continue;
    const Index before = std::exchange(counts_[f][code], counts_[f][code] + by);
    if (before != 0 && before + by != 0) continue;
    present_[f] += by;
    lacking_ = -1;
  }
}

Index LevelCounts::lacking_parameters() {
  if (lacking_ < 0) lacking_ = categories_.lacking_parameters(present_);
  return lacking_;
}

std::vector<Index> lacking_parameters(const Categories& categories, const Table& table,
                                      Missing missing, const Partition& partition,
                                      Workers& workers) {
  constexpr Index kTaskRows = 1 << 16;
  const Index groups = partition.groups();
  const std::vector<std::uint8_t> usable =
      missing == Missing::drop || table.weighted()
          ? usable_rows(table, table.all_rows(), missing, workers)
          : std::vector<std::uint8_t>();
  // A byte for each group and level, which is less than the records take.
  std::vector<std::vector<std::atomic<bool>>> occurs;
  for (const Categories::Factor& factor : categories.factors) {
    std::atomic<bool>* marks = occurs.emplace_back(groups * factor.levels).data();
    workers.for_ranges(table.rows(), kTaskRows, [&, factor](Index first, Index count) {
      const std::int32_t* group = partition.codes();
      const std::uint8_t* is_usable = usable.empty() ? nullptr : usable.data();
      for (Index i = first; i < first + count; ++i) {
        if (factor.codes[i] < 0 || (is_usable && !is_usable[i])) continue;
        marks[group[i] * factor.levels + factor.codes[i]].store(true, std::memory_order_relaxed);
      }
    });
  }
  std::vector<Index> lacking(groups), present(occurs.size());
  for (Index g = 0; g < groups; ++g) {
    for (Index f = 0; f < std::ssize(occurs); ++f) {
      const Index levels = categories.factors[f].levels;
      const std::atomic<bool>* marks = occurs[f].data() + g * levels;
      present[f] = std::count(marks, marks + levels, true);
    }
    lacking[g] = categories.lacking_parameters(present);
  }
  return lacking;
}

}  // namespace fast_ols
