#include "core/sums/slot_sums.hpp"

namespace fast_ols {
namespace {

// visit(pairing, cells) for each table of pairs, in order. Sinks have cells too.
template <class Visit>
void for_tables(const Split& split, const Visit& visit) {
  for (std::size_t s = 0; s < split.runs.size(); ++s) {
    const SparseColumns& right = *split.runs[s].columns;
    const Index width = right.slots() + 1;
    for (std::size_t r = 0; r < s; ++r)
      visit(Pairing::all, (split.runs[r].columns->slots() + 1) * width);
    if (right.is_exclusive()) {
      visit(Pairing::diagonal, width);
    } else {
      visit(Pairing::triangle, width * (width + 1) / 2);
    }
  }
}

Matrix zero_cells(Index count) { return Matrix::zeros(count, 1, Digits::float64); }

}  // namespace

SlotSums::SlotSums(const Split& split, Index width, bool with_pairs)
    : split_(&split),
      with_dense_(Matrix::zeros(round_up(width, kRowMultiple), split.slots, Digits::extended)) {
  if (!with_pairs) return;
  for_tables(split, [&](Pairing pairing, Index count) {
    tables_.push_back({pairing, zero_cells(count), {}});
  });
}

Index SlotSums::cells(const Split& split, Index width, bool with_pairs) {
  Index count = round_up(width, kRowMultiple) * split.slots;
  if (with_pairs) for_tables(split, [&](Pairing, Index some) { count += some; });
  return 2 * count;
}

void SlotSums::add_rows(const std::vector<Entries>& entries, const View& dense) {
  const Index rows = entries[0].rows;
  if (by_row_.columns < rows) by_row_ = Matrix::zeros(with_dense_.rows, rows, Digits::extended);
  const View by_row =
      dense.lo ? by_row_.column_range(0, rows) : by_row_.column_range(0, rows).rounded();
  copy_transposed(by_row.row_range(0, dense.columns), dense.row_range(0, rows));
  auto table = tables_.begin();
  for (std::size_t s = 0; s < entries.size(); ++s) {
    const Split::Run& run = split_->runs[s];
    kernels().add_entries({list_of(entries[s]), by_row,
                           with_dense_.column_range(run.first_slot, run.columns->slots() + 1)});
    for (std::size_t r = 0; r <= s && !tables_.empty(); ++r, ++table) {
      const bool are_counts = entries[r].values.empty() && entries[s].values.empty();
      table->is_of_dummies |= are_counts && table->pairing == Pairing::diagonal;
      if (table->is_of_dummies) continue;
      if (!are_counts && table->lo.empty()) table->lo = zero_cells(table->hi.rows);
      kernels().add_pairs({rows, list_of(entries[r]), list_of(entries[s]), table->pairing,
                           table->hi.hi, table->lo.hi, split_->runs[r].columns->slots() + 1});
    }
  }
}

void SlotSums::add(const SlotSums& other) {
  kernels().add(with_dense_, other.with_dense_);
  for (std::size_t t = 0; t < tables_.size(); ++t) {
    PairTable& to = tables_[t];
    const PairTable& from = other.tables_[t];
    to.is_of_dummies |= from.is_of_dummies;
    const Index count = to.hi.rows;
    if (to.lo.empty() && from.lo.empty()) {
      for (Index cell = 0; cell < count; ++cell) to.hi(cell) += from.hi(cell);
      continue;
    }
    if (to.lo.empty()) to.lo = zero_cells(count);
    kernels().add({to.hi.hi, to.lo.hi, count, 1, 0}, {from.hi.hi, from.lo.hi, count, 1, 0});
  }
}

}  // namespace fast_ols
