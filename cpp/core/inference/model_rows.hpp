// Rows as a solution sees them: a panel, the entries of sparse columns, and products with those.
#pragma once

#include "core/data/split_rows.hpp"
#include "core/solve/solution.hpp"

namespace fast_ols {

// The same for every table that has these kinds of column. Sparse columns whose mean exceeds
// their deviation are promoted, and all of them if the solution is scaled.
Split split_for(const Table& table, const Solution& solution);

// The prediction, less the target's centre, as coefficients of the split coordinates.
Matrix split_coefficients(const Split& split, const Solution& solution);

// One thread's reader.
class ModelRows {
 public:
  ModelRows(const Table& table, const Split& split, const Solution& solution, Range targets,
            Index capacity, Digits digits, Missing missing)
      : split_(split),
        digits_(digits),
        reader_(table, split, solution.scaling),
        panel_(reader_.table(), reader_.scaling(), targets, capacity, digits, missing) {}
  ModelRows(const ModelRows&) = delete;

  // Panel and entries are multiplied by √w. Under Missing::raise, a missing value gives NaN.
  void read(Rows rows, Adjustments adjustments = {});

  Panel& panel() { return panel_; }
  View leading() const { return panel_.values().column_range(0, split_.leading()); }
  const std::vector<Entries>& entries() const { return reader_.entries(); }

  // out = the rows' split coordinates · coefficients. `out` is as tall as the panel.
  void multiply_by(const View& coefficients, const View& out) const;

  // The same, less the panel's targets: residuals with their sign turned.
  void misfit(const View& coefficients, const View& out) const;

 private:
  const Split& split_;
  Digits digits_;
  EntryReader reader_;
  Panel panel_;
};

}  // namespace fast_ols
