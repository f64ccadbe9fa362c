// Hands a panel to the product kernel of a precision.
#pragma once

#include "core/cross_products.hpp"

namespace fast_ols {

// Products of two ranges of a panel's columns, and where they go in the sums.
struct Patch {
  Range left;
  Range right;
  Shape shape;
  Index row;
  Index column;

  View in(const View& sums) const {
    return sums.block(row, column, shape == Shape::diagonal ? 1 : left.count, right.count);
  }
};

class ProductPanel {
 public:
  ProductPanel(const Table& table, const Plan& plan, Range targets, Index capacity);

  Tally read(Rows rows, const std::uint8_t* lacking);
  Upcoming upcoming(Rows rows) { return panel_.upcoming(rows); }

  // Adds the patch's extended products to `total`, and its rounded ones to `partial`, which the
  // caller moves to `total` before its own rounding builds up. Both have the patch's shape.
  // Returns whether `partial` changed.
  bool add_products(const Patch& patch, const View& total, const View& partial,
                    Upcoming upcoming = {}) const;

 private:
  const Plan& plan_;
  Range targets_;
  Panel panel_;
  Matrix work_;  // the columns' bounds in extended precision, or the panel as float32
};

}  // namespace fast_ols
