// The sums of products that involve the slots of sparse columns, in double-double.
#pragma once

#include "core/data/split_rows.hpp"

namespace fast_ols {

class SlotSums {
 public:
  // `width` is the number of dense columns that the entries are multiplied with.
  SlotSums(const Split& split, Index width, bool with_pairs);

  // The float64 cells that one of these may hold.
  static Index cells(const Split& split, Index width, bool with_pairs);

  // `dense` has the rows of the entries, and may be padded.
  void add_rows(const std::vector<Entries>& entries, const View& dense);
  void add(const SlotSums& other);

  // A column for each slot: its products with the dense columns.
  View with_dense() const { return with_dense_; }

  // visit(a, b, product) for the products of those runs that are not zero. Within a run, a <= b.
  template <class Visit>
  void for_pairs(Index r, Index s, const Visit& visit) const {
    const PairTable& table = tables_[s * (s + 1) / 2 + r];
    const Index height = split_->runs[r].columns->slots(), width = split_->runs[s].columns->slots();
    for (Index b = 0; b < width; ++b) {
      if (table.is_of_dummies) {
        visit(b, b, with_dense_.get(0, split_->runs[s].first_slot + b));
        continue;
      }
      const bool diagonal = table.pairing == Pairing::diagonal;
      const Index first = diagonal ? 0 : r == s ? b * (b + 1) / 2 : b * (height + 1);
      for (Index a = diagonal ? b : 0; a < (r == s ? b + 1 : height); ++a) {
        const Index cell = first + a;
        if (table.hi(cell) != 0)
          visit(a, b, Extended{table.hi(cell), table.lo.empty() ? 0 : table.lo(cell)});
      }
    }
  }

 private:
  struct PairTable {
    Pairing pairing;
    Matrix hi, lo;  // There is no `lo` while the cells are counts.
    // The squares of dummies are not summed, since they equal their products with the constant.
    bool is_of_dummies = false;
  };

  const Split* split_;
  Matrix with_dense_, by_row_;
  std::vector<PairTable> tables_;
};

inline EntryList list_of(const Entries& entries) {
  const auto or_null = [](const auto& values) { return values.empty() ? nullptr : values.data(); };
  return {or_null(entries.starts), entries.slots.data(), or_null(entries.values),
          or_null(entries.remainders)};
}

}  // namespace fast_ols
