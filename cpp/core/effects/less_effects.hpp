// Columns less their effects, computed as they are read.
#pragma once

#include "core/effects/centred_columns.hpp"
#include "core/effects/level_sums.hpp"

namespace fast_ols {

// The effects in each column of [X y]. A column less its effects keeps its mean:
//
//   x - centre - (the effects of the row's levels) + mean
struct ColumnEffects {
  LevelTable values;  // empty before the first solve
  std::vector<double> centre, mean;
  // The rank rule must allow for the rounding of the column as it was stored. So this is its unit,
  // times its stored norm over the norm that is left.
  std::vector<double> stored_unit;

  Index columns() const { return std::ssize(centre); }
};

// A range of the table's columns. The table's arrays and the codes must outlive this.
class LessEffects : public CentredColumns {
 public:
  LessEffects(Table table, Factors factors, ColumnEffects effects, Index first, Index count);

  double stored_unit(Index column) const override { return effects_.stored_unit[first_ + column]; }
  void list_memory(Rows rows, Index first, Index count, Index piece_bytes,
                   std::vector<const char*>& pieces) const override {
    table_.list_memory(rows, first_ + first, count, piece_bytes, pieces);
  }

 private:
  void read_panel(Rows rows, Index first, const double* centre, const View& out) const override;
  void subtract(Rows rows, Index first, const double* centre, const View& out) const;
  void subtract_exactly(Rows rows, Index first, const double* centre, const View& out) const;

  Table table_;
  Factors factors_;
  ColumnEffects effects_;
  Index first_;
};

// The table's weights, or ones. They are zero for rows with a level that is not in use.
class WeightsInUse : public ComputedColumns {
 public:
  WeightsInUse(Table table, Factors factors, std::vector<const bool*> in_use);

  void read(Rows rows, Index first, const View& out) const override;
  double stored_unit(Index) const override { return 0; }

 private:
  Table table_;
  Factors factors_;
  std::vector<const bool*> in_use_;  // for each level of each factor
};

// The sums that the next solve needs: of the columns, or else of what their effects leave.
// `factors` finds the rows' effects, and `summed_by` numbers the levels of the result.
// Throws BadValue.
LevelSums next_sums(const Table& table, const Factors& factors, const Factors& summed_by,
                    std::span<const double> weights, const ColumnEffects& effects, Missing missing,
                    Workers& workers);

}  // namespace fast_ols
