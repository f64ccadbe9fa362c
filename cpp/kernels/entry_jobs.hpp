// What the kernels for sparse entries read and write.
#pragma once

#include "kernels/view.hpp"

namespace fast_ols {

// As `Entries` in core/data/sparse_columns.hpp, with null for what is empty there.
struct EntryList {
  const std::int32_t *starts, *slots;
  const double *values, *remainders;
};

// sums(·, slot) += value · dense(·, row), for each entry, in the precision of `sums`.
// Both have a multiple of kRowMultiple rows.
struct EntriesByRows {
  EntryList entries;
  View dense;  // a column for each of the entries' rows
  View sums;
};

enum class Pairing : std::uint8_t {
  all,       // cell a + b·stride, for each left slot a and right slot b of a row
  triangle,  // of the left entries alone: cell a + b·(b + 1) / 2 for a <= b
  diagonal,  // the same for rows of one entry: cell a
};

// Adds the product of each pair of entries in a row to its cell, in double-double. Without `lo`,
// the values are taken to be 1, and the cells are counts.
struct EntryPairs {
  Index rows;
  EntryList left, right;
  Pairing pairing;
  double *hi, *lo;
  Index stride;
};

}  // namespace fast_ols
