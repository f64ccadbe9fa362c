// A copy of the entries of a table's sparse features, by column and by row.
#pragma once

#include <span>

#include "core/data/table.hpp"

namespace fast_ols {

class HeldEntries {
 public:
  struct Entry {
    Index place;  // the row's, among those held, or the column's
    double value;
  };

  HeldEntries() = default;
  // Entries that repeat are added up, and zeros left out. Blocks with contrasts are not held.
  HeldEntries(const Table& table, Rows rows);

  bool holds(Index column) const { return column < std::ssize(is_held_) && is_held_[column]; }
  bool holds_all() const;

  // Flags the columns whose entries alone show that earlier ones explain them: those with none, and
  // those whose only entry is in a row that has had such a column.
  std::vector<bool> redundant_columns(Index features) const;

  // Both are in order.
  std::span<const Entry> column(Index j) const { return by_column_.line(j); }
  std::span<const Entry> row(Index i) const { return by_row_.line(i); }

 private:
  struct Lines {
    std::vector<Index> starts;
    std::vector<Entry> entries;

    std::span<const Entry> line(Index i) const {
      return {entries.data() + starts[i], entries.data() + starts[i + 1]};
    }
    Lines transposed(Index count) const;
  };

  std::vector<bool> is_held_;
  Lines by_column_, by_row_;
};

}  // namespace fast_ols
