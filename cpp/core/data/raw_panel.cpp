#include "core/data/raw_panel.hpp"

namespace fast_ols {

View RawPanel::read(Rows rows) {
  const View padded = storage_.row_range(0, round_up(rows.count, kRowMultiple));
  const View weights = padded.column_range(0, 1);
  fill_zero(storage_.row_range(rows.count, kRowMultiple));
  table_.read(rows, 0, padded.column_range(1, table_.columns()));
  if (table_.weighted()) {
    table_.read(rows, table_.columns(), weights);
  } else {
    std::fill_n(weights.hi, rows.count, 1.0);
  }
  if (missing_ == Missing::drop) kernels().drop_missing(padded);
  if (table_.weighted()) kernels().root_weights(weights);
  return padded.row_range(0, rows.count);
}

Upcoming RawPanel::upcoming(Rows rows) {
  upcoming_.clear();
  table_.list_memory(rows, 0, table_.columns() + table_.weighted(), kPieceBytes, upcoming_);
  return {upcoming_.data(), std::ssize(upcoming_)};
}

}  // namespace fast_ols
