// Reads rows in two parts: a dense panel, and the entries of the sparse columns.
#pragma once

#include <functional>

#include "core/data/panel.hpp"
#include "core/data/sparse_columns.hpp"

namespace fast_ols {

// Which of a table's features go in the panel, and where the slots of the others lie.
//
// A row's *split coordinates* are [1, the panel's features less their centres, the slots].
// Slots are not centred, which would fill them in. So a sparse column that is full and far from
// zero has to go in the panel, and is then called *promoted*.
struct Split {
  struct Run {
    const SparseColumns* columns;
    Index first_feature;
    Index first_slot;                    // among those of all the runs, whose sinks count too
    std::vector<std::int32_t> promoted;  // each slot's place among the promoted, or -1; or empty
  };

  // promotes(feature, its run) is asked about each sparse column that has no contrasts.
  // With no function, the whole table goes in the panel.
  using Choice = std::function<bool(Index, const SparseColumns&)>;
  Split(const Table& table, const Choice& promotes);

  Index leading() const { return 1 + std::ssize(in_panel); }
  Index size() const { return leading() + slots; }

  // From coefficients of [1, x - centre], with a column for each combination, to those of the split
  // coordinates.
  Matrix lift(const View& coefficients, const Scaling& scaling) const;

  std::vector<Index> in_panel;  // the dense features, and then the promoted ones
  Index promoted = 0;
  std::vector<Run> runs;
  Index slots = 0;
};

// One thread's reader. Call `list`, read the same rows of `table()` into a panel, and call `weigh`.
class EntryReader {
 public:
  EntryReader(const Table& table, const Split& split, const Scaling& scaling);

  // The panel's features, and the whole table's targets and weights.
  const Table& table() const { return dense_; }
  const Scaling& scaling() const { return scaling_; }

  // Returns what the panel must know: which rows have a missing entry.
  Adjustments list(Rows rows, Adjustments adjustments = {});

  // Multiplies the entries by column 0 of the panel, and sinks those of rows that are left out.
  void weigh(const View& roots, Digits digits);

  // For each run.
  const std::vector<Entries>& entries() const { return entries_; }

  // out += sign · entries · slopes, where `slopes` has a row for each slot.
  void add_product(const View& out, const View& slopes, double sign = 1) const;

 private:
  class Promoted;

  const Split& split_;
  std::shared_ptr<Promoted> promoted_;
  Table dense_;
  Scaling scaling_;
  std::vector<Entries> entries_;
  std::uint8_t lacking_[kMaxPanelRows];
};

}  // namespace fast_ols
