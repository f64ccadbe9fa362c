// Computed columns that subtract the reader's centre before they round, since their variation may
// be a tiny part of their mean.
#pragma once

#include "core/data/computed.hpp"

namespace fast_ols {

class CentredColumns : public ComputedColumns {
 public:
  using ComputedColumns::ComputedColumns;

  void read(Rows rows, Index first, const View& out) const final {
    read_centred(rows, first, std::vector<double>(out.columns).data(), out);
  }

  void read_centred(Rows rows, Index first, const double* centre, const View& out) const final {
    for (Index i = 0; i < rows.count; i += kMaxPanelRows) {
      const Rows some = rows.part(i, kMaxPanelRows);
      read_panel(some, first, centre, out.row_range(i, some.count));
    }
  }

  bool has_remainders() const final { return true; }

 private:
  // The same, for at most kMaxPanelRows.
  virtual void read_panel(Rows rows, Index first, const double* centre, const View& out) const = 0;
};

}  // namespace fast_ols
