// Columns that are not stored as arrays. A new kind of column is a subclass in a file of its own.
#pragma once

#include "core/data/rows.hpp"

namespace fast_ols {

class SparseColumns;

// Several threads read one instance at once.
class ComputedColumns {
 public:
  ComputedColumns(Index rows, Index columns) : rows_(rows), columns_(columns) {}
  virtual ~ComputedColumns() = default;

  Index rows() const { return rows_; }
  Index columns() const { return columns_; }

  // out(i, j) = cell(rows[i], first + j), and NaN where it is missing. `out` has exactly
  // rows.count rows. If it has a `lo`, that takes what rounding to float64 leaves over, and
  // zero beside a NaN.
  virtual void read(Rows rows, Index first, const View& out) const = 0;

  // The same less centre[j]. Columns with remainders must provide this, and subtract before they
  // round: their variation may be a tiny part of their mean. It is not called for others.
  virtual void read_centred(Rows, Index /*first*/, const double* /*centre*/, const View&) const {}

  // How coarsely a column was rounded, for the rank decision.
  virtual double stored_unit(Index column) const = 0;

  // Whether any `lo` can be other than zero. If not, `read` is never given one.
  virtual bool has_remainders() const { return false; }

  // Appends the memory that `read` would touch, as Table::list_memory does.
  virtual void list_memory(Rows, Index /*first*/, Index /*count*/, Index /*piece_bytes*/,
                           std::vector<const char*>&) const {}

  // Not null if the cells that are not zero can be listed.
  virtual const SparseColumns* sparse() const { return nullptr; }

 private:
  Index rows_, columns_;
};

}  // namespace fast_ols
