// Hands a panel to the product kernel of a precision.
#pragma once

#include "core/sums/cross_products.hpp"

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

// The shape of the sums for one range of targets, as `Sums` describes it.
struct SumsShape {
  Index features;
  Index targets;
  bool targets_only;

  Index leading() const { return 1 + features; }
  Index panel_columns() const { return leading() + targets; }
  Index first_target() const { return targets_only ? 1 : leading(); }

  Matrix zeros(Digits digits) const {
    return Matrix::zeros(leading() + 1, first_target() + targets, digits);
  }

  Index panel_rows(Precision precision) const {
    constexpr Index kManyColumns = 192, kFewRows = 64;
    return targets_only && panel_columns() > kManyColumns ? kFewRows
                                                          : longest_panel(precision, features);
  }

  template <class Visit>
  void for_patches(const Visit& visit) const {
    const Range all{0, panel_columns()}, front{0, leading()}, back{leading(), targets};
    if (targets_only) {
      visit(Patch{front, back, Shape::rectangle, 0, 1});
      visit(Patch{front, {0, 1}, Shape::rectangle, 0, 0});
    } else if (targets <= 1) {
      return visit(Patch{all, all, Shape::upper, 0, 0});
    } else {
      visit(Patch{front, all, Shape::upper, 0, 0});
    }
    visit(Patch{back, back, Shape::diagonal, leading(), first_target()});
  }
};

// Panels added in float64 before their sum moves to the double-double total.
constexpr Index kPanelsPerFlush = 16;

inline void flush(const View& total, const View& partial) {
  kernels().add(total, partial);
  fill_zero(partial);
}

class ProductPanel {
 public:
  ProductPanel(const Table& table, const Plan& plan, Range targets, Index capacity);

  // `revise` may change the values, after the guess is taken off.
  using Revision = std::function<void(const View&)>;
  Tally read(Rows rows, Adjustments adjustments, const Revision& revise = {});

  // Takes X·slopes(·, d) from feature `columns[d]` of the extended panel just read.
  void leave_residuals(const std::vector<Index>& columns, const View& slopes);

  const View& values() const { return panel_.values(); }

  // By default, in pieces as long as the columns just read.
  Upcoming upcoming(Rows rows, Index piece_bytes = 0) {
    return panel_.upcoming(rows, piece_bytes ? piece_bytes : values().rows * sizeof(double));
  }

  // Adds the patch's extended products to `total`, and its rounded ones to `partial`, which the
  // caller moves to `total` before its own rounding builds up. Both have the patch's shape.
  // Returns whether `partial` changed.
  bool add_products(const Patch& patch, const View& total, const View& partial,
                    Upcoming upcoming = {}) const;

 private:
  const Plan& plan_;
  Range targets_;
  Panel panel_;
  Matrix work_;  // the columns' bounds in extended precision
};

// One thread's way of adding up the products of any number of rows.
class PanelSums {
 public:
  // No call brings more than `most_rows`.
  PanelSums(const Table& table, const Plan& plan, Range targets, bool targets_only,
            Index most_rows);

  Matrix zeros(Digits digits) const { return shape_.zeros(digits); }

  // `total` is extended, and is complete after `flush`. `next` are the rows to fetch meanwhile.
  Tally add(Rows rows, const View& total, Adjustments adjustments, Rows next = {0, 0});
  void flush(const View& total);

  // The float64 sums of fewer than kPanelsPerFlush panels, which the caller then sets to zero.
  View take_unflushed();

 private:
  SumsShape shape_;
  Index height_;
  ProductPanel panel_;
  Matrix partial_;
  Index unflushed_ = 0;
};

}  // namespace fast_ols
