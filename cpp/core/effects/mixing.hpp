// New columns that are combinations of a table's: their moments, and their rows.
#pragma once

#include "core/effects/centred_columns.hpp"
#include "core/sums/moments.hpp"

namespace fast_ols {

// In the scaled units of some moments, new column c is  base(c) + Σ coef(j, c)·(column j - centre).
// It has the scale of the column origin[c]. It may draw on a target only if that is its origin.
struct Mixing {
  Scaling scaling;  // of the moments
  Index features = 0;
  std::vector<Index> origin;
  Matrix coef, base;
  Index copies = 0;                 // So many leading features are their origins, unchanged.
  Digits digits = Digits::float64;  // in which rows are combined

  // Each new column starts as its origin.
  Mixing(const Moments& moments, const std::vector<Index>& feature_origins,
         const std::vector<Index>& target_origins);
  Mixing() = default;

  Index columns() const { return std::ssize(origin); }

  // New column c += factor · new column d of another mixing of the same moments.
  void add(Index c, Extended factor, const Mixing& other, Index d) const;
};

// The rank rule sees each new feature with the rounding of all its terms.
Moments mixed(const Moments& moments, const Mixing& mixing);

// The new features, or the new targets, which are missing wherever any column of the table is.
// The table's arrays must outlive this.
class MixedColumns : public CentredColumns {
 public:
  MixedColumns(Table table, Mixing mixing, Table::Role role);

  double stored_unit(Index column) const override {
    return table_.stored_unit(mixing_.origin[first_ + column]);
  }
  void list_memory(Rows rows, Index, Index, Index piece_bytes,
                   std::vector<const char*>& pieces) const override {
    if (first_ > 0) table_.list_memory(rows, 0, table_.columns(), piece_bytes, pieces);
  }

 private:
  void read_panel(Rows rows, Index first, const double* centre, const View& out) const override;
  void combine(Rows rows, Index first, const double* centre, const View& out) const;

  Table table_;
  Mixing mixing_;
  Index first_;
  std::vector<double> own_centre_;  // the table's, in its own units
};

}  // namespace fast_ols
