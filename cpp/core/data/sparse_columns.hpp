// Columns that are mostly zero, and can list the rest: categories, and sparse matrices.
#pragma once

#include <cstdint>

#include "core/data/computed.hpp"

namespace fast_ols {

// The entries of some rows. Each lies in a *slot*: a column, or a level that contrasts will mix
// into columns. The slot after the last is the *sink*, for an entry that belongs to no column. A
// missing value is an entry that is NaN, and never lies in the sink.
struct Entries {
  Index rows = 0;
  std::vector<std::int32_t> starts;  // of each row and of the next; empty if each has one entry
  std::vector<std::int32_t> slots;
  std::vector<double> values;      // empty if all are 1
  std::vector<double> remainders;  // what weighting rounded off the values, or empty

  Index size() const { return std::ssize(slots); }
  Index begin(Index row) const { return starts.empty() ? row : starts[row]; }
  Index end(Index row) const { return begin(row + 1); }
  double value(Index at) const { return values.empty() ? 1 : values[at]; }
  Extended exact_value(Index at) const {
    return {value(at), remainders.empty() ? 0 : remainders[at]};
  }

  // visit(row, the entry's place)
  template <class Visit>
  void for_each(const Visit& visit) const {
    if (starts.empty()) {
      for (Index i = 0; i < rows; ++i) visit(i, i);
      return;
    }
    for (Index i = 0; i < rows; ++i) {
      for (Index at = starts[i]; at < starts[i + 1]; ++at) visit(i, at);
    }
  }
};

// The share of a slot in a column.
struct Contrast {
  std::int32_t column;
  double factor;
};
using Contrasts = std::vector<std::vector<Contrast>>;  // for each slot

class SparseColumns : public ComputedColumns {
 public:
  using ComputedColumns::ComputedColumns;

  // At most kMaxPanelRows rows. Throws std::invalid_argument if the structure is broken.
  virtual void list(Rows rows, Entries& out) const = 0;

  // Whether no row has more than one entry, so that the slots' own products are diagonal.
  virtual bool is_exclusive() const = 0;

  // Empty if each slot is a column.
  const Contrasts& contrasts() const { return contrasts_; }
  Index slots() const { return contrasts_.empty() ? columns() : std::ssize(contrasts_); }

  // visit(column, factor) for each column that a slot has a share in
  template <class Visit>
  void for_columns_of(Index slot, const Visit& visit) const {
    if (slot >= slots()) return;
    if (contrasts_.empty()) return visit(slot, 1.0);
    for (const Contrast& share : contrasts_[slot]) visit(Index{share.column}, share.factor);
  }

  void read(Rows rows, Index first, const View& out) const override;
  const SparseColumns* sparse() const override { return this; }

 protected:
  Contrasts contrasts_;
};

}  // namespace fast_ols
