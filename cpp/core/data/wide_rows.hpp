// The usable rows of a table with more features than rows, read a block of columns at a time.
#pragma once

#include "core/data/held_entries.hpp"
#include "core/data/panel.hpp"

namespace fast_ols {

class WideRows {
 public:
  // Throws BadValue. All features get one exponent, no less than that of `least_scale`, because
  // the norm of the slopes is taken in the data's own units.
  WideRows(const Table& table, Rows rows, Missing missing, bool centred, double least_scale,
           Workers& workers);

  Rows rows() const { return {0, std::ssize(order_), order_.data()}; }
  const Tally& tally() const { return tally_; }
  Index features() const { return table_.features(); }
  // A column's centre is known once it is read, and so is whether it is a constant other than zero.
  const Scaling& scaling() const { return scaling_; }
  bool has_constant_feature() const { return has_constant_; }
  View roots() const { return roots_.row_range(0, tally_.rows); }  // √w
  Extended weight() const { return weight_; }

  bool is_weighted() const { return table_.weighted(); }

  // A thin column is sparse, and has so few entries that it needs no centre.
  const HeldEntries& entries() const { return entries_; }
  bool is_thin(Index column) const { return column < std::ssize(is_thin_) && is_thin_[column]; }
  bool is_mostly_thin() const { return 2 * std::ranges::count(is_thin_, true) > features(); }

  Matrix make_block(Index columns, Digits digits) const;

  // Fills part of such a block with √w·(x - centre), for the table's columns from `first` on.
  // Different columns may be read at once.
  View read(Index first, const View& block);

 private:
  double find_usable_rows(Rows rows, Missing missing, Workers& workers);
  void read_weights();
  void find_thin_columns();
  void read_cells(Index first, const View& block) const;
  void look_at(Index column, const double* values);

  const Table& table_;
  bool centred_;
  std::vector<Index> order_;
  Tally tally_;
  Scaling scaling_;
  Matrix roots_;
  Extended weight_{};
  std::vector<double> shares_;  // of the weight
  Index heaviest_ = 0;
  HeldEntries entries_;
  std::vector<char> is_thin_;
  std::vector<char> seen_;  // for each column
  std::atomic<bool> has_constant_ = false;
};

}  // namespace fast_ols
