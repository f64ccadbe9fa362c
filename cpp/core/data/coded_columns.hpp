// The columns of one term of a model: categories held as codes, perhaps times numbers.
#pragma once

#include "core/data/sparse_columns.hpp"
#include "core/data/table.hpp"

namespace fast_ols {

struct Factor {
  static constexpr std::int32_t kNoSlot = -1;  // a base level
  static constexpr std::int32_t kMissing = -2;

  Table cells;  // one column of codes, or any columns of numbers
  bool is_coded = false;
  // The slot of each code. A code that is negative, masked or beyond these is missing.
  std::vector<std::int32_t> slot_of_code{};
  Index width = 0;     // the number of slots
  Matrix contrasts{};  // slots × columns, or empty if each slot is a column

  Index columns() const { return contrasts.empty() ? width : contrasts.columns; }
};

// The product of one column of each factor in every way, with the first factor's changing fastest.
class CodedColumns : public SparseColumns {
 public:
  explicit CodedColumns(std::vector<Factor> factors);

  void list(Rows rows, Entries& out) const override;
  bool is_exclusive() const override { return per_row_ == 1; }
  double stored_unit(Index) const override { return stored_unit_; }

 private:
  void mix_contrasts();

  std::vector<Factor> factors_;
  Index per_row_ = 1;
  double stored_unit_;
};

// Marks the codes below `count` that occur. If `used` is given, only the rows that it marks count.
std::vector<std::uint8_t> occurring_codes(const Table& codes, Index count, const bool* used);

}  // namespace fast_ols
