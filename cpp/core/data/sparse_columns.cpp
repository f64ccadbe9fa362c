#include "core/data/sparse_columns.hpp"

namespace fast_ols {

void SparseColumns::read(Rows rows, Index first, const View& out) const {
  fill_zero(out);
  Entries entries;
  for (Index done = 0; done < rows.count; done += kMaxPanelRows) {
    list(rows.part(done, kMaxPanelRows), entries);
    if (contrasts_.empty() && entries.starts.empty()) {
      // With no branch on the level: an entry outside these columns leaves a zero in the first.
      for (Index i = 0; i < entries.rows && out.columns > 0; ++i) {
        const Index j = entries.slots[i] - first;
        const Index inside = (j >= 0) & (j < out.columns);
        const double values[] = {0, entries.value(i)};
        out(done + i, j * inside) = values[inside];
      }
      continue;
    }
    entries.for_each([&](Index i, Index at) {
      const double value = entries.value(at);
      // Contrasts may give the slot no share in any column, and a missing value must still show.
      if (!std::isfinite(value) && !contrasts_.empty()) {
        for (Index j = 0; j < out.columns; ++j) out(done + i, j) = value;
        return;
      }
      for_columns_of(entries.slots[at], [&](Index column, double factor) {
        const Index j = column - first;
        if (j >= 0 && j < out.columns) out(done + i, j) += factor * value;
      });
    });
  }
}

}  // namespace fast_ols
