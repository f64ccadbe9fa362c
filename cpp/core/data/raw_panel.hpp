// Rows of [√w, X, y] as they are, for kernels that shift each row by its own group's centre.
#pragma once

#include "core/data/survey.hpp"

namespace fast_ols {

class RawPanel {
 public:
  RawPanel(const Table& table, Missing missing)
      : table_(table),
        missing_(missing),
        storage_(kMaxPanelRows + kRowMultiple, 1 + table.columns(), Digits::float64) {}

  // A dropped row has no weight. An invalid value is not noticed here.
  View read(Rows rows);

  // The memory behind other rows, in pieces of kPieceBytes.
  Upcoming upcoming(Rows rows);

 private:
  const Table& table_;
  Missing missing_;
  Matrix storage_;
  std::vector<const char*> upcoming_;
};

}  // namespace fast_ols
