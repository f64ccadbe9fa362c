#include "core/data/panel.hpp"

#include <numbers>

namespace fast_ols {

Panel::Panel(const Table& table, const Scaling& scaling, Range targets, Index capacity,
             Digits digits, Missing missing)
    : table_(table),
      scaling_(scaling),
      targets_(targets),
      missing_(missing),
      scaled_(scaling.is_scaled(0, table.features()) ||
              scaling.is_scaled(table.features() + targets.first, targets.count)),
      storage_(round_up(capacity, kRowMultiple), 1 + table.features() + targets.count, digits) {}

// visit(first column in the table, the panel's columns for it)
template <class Visit>
void Panel::for_ranges(const Visit& visit) const {
  if (targets_.first == 0) return visit(0, values_.column_range(1, values_.columns - 1));
  visit(0, features());
  visit(table_.features() + targets_.first, targets());
}

Tally Panel::read(Rows rows, Adjustments adjustments) {
  start(rows, adjustments);
  return is_plain() ? read_directly(rows) : read_in_steps(rows);
}

void Panel::start(Rows rows, Adjustments adjustments) {
  values_ = storage_.row_range(0, round_up(rows.count, kRowMultiple));
  if (rows.count < values_.rows) {
    const View padding = values_.row_range(values_.rows - kRowMultiple, kRowMultiple);
    for (Index j = 0; j < padding.columns; ++j) std::fill_n(padding.column(j), kRowMultiple, 0.0);
    ones_ = std::min(ones_, values_.rows - kRowMultiple);
  }
  read_weights(rows, adjustments);
}

void Panel::read_weights(Rows rows, Adjustments adjustments) {
  weighted_ = table_.weighted() || adjustments.decay;
  if (table_.weighted()) {
    table_.read(rows, table_.columns(), values_.column_range(0, 1));
  } else if (ones_ < rows.count) {
    std::fill(values_.hi + ones_, values_.hi + rows.count, 1.0);
  }
  ones_ = weighted_ ? 0 : std::max(ones_, rows.count);
  for (Index i = 0; adjustments.decay && i < rows.count; ++i) values_(i) *= adjustments.decay[i];
  for (Index i = 0; adjustments.lacking && i < rows.count; ++i) {
    // An invalid weight stays, to be reported.
    if (adjustments.lacking[i] && values_(i) >= 0 && std::isfinite(values_(i))) values_(i) = kNan;
  }
}

Tally Panel::root_weights(Index rows, Index dropped) {
  if (!weighted_) {
    if (values_.lo) std::fill_n(values_.lo, values_.rows, 0.0);
    return {rows - dropped, dropped, 0};
  }
  for (Index i = 0; scaling_.weight_exponent && i < rows; ++i) {
    // A weight keeps its sign, and its row still counts, even where the scaled value underflows.
    const double weight = values_(i), scaled = std::ldexp(weight, -scaling_.weight_exponent);
    values_(i) = scaled == 0 && weight != 0 ? std::copysign(0x1p-1074, weight) : scaled;
  }
  const WeightSummary weights = kernels().root_weights(values_.column_range(0, 1));
  const double scale = static_cast<double>(weights.positive * scaling_.weight_exponent);
  return {weights.positive, dropped, weights.log_sum + scale * std::numbers::ln2};
}

Tally Panel::read_directly(Rows rows) {
  const Tally tally = root_weights(rows.count, 0);
  for_ranges([&](Index first, const View& part) {
    table_.read(rows, first, scaling_.centre.data() + first, values_.hi,
                part.row_range(0, rows.count));
  });
  return tally;
}

Tally Panel::read_in_steps(Rows rows) {
  if (table_.has_remainders()) return read_with_remainders(rows);
  for_ranges([&](Index first, const View& out) { table_.read(rows, first, out); });
  const Index dropped = missing_ == Missing::drop ? kernels().drop_missing(values_) : 0;
  if (dropped) ones_ = 0;
  const Tally tally = root_weights(rows.count, dropped);
  if (scaled_) scale(rows.count);

  // The padding stays zero only if it is multiplied by zero, or not shifted.
  const auto is_centred = [&] {
    return std::any_of(scaling_.centre.begin(), scaling_.centre.end(), std::identity{});
  };
  const bool all_ones = !weighted_ && !dropped && (rows.count == values_.rows || !is_centred());
  const bool one_range = targets_.first == 0;
  const View factor = values_.block(0, 0, all_ones && one_range ? 0 : values_.rows, 1);
  bool inexact = false;
  for_ranges([&](Index first, const View& out) {
    inexact |= kernels().centre_rows(out, scaling_.centre.data() + first, factor);
  });
  if (!inexact && !weighted_) values_ = values_.rounded();
  return tally;
}

// Computed columns subtract the centre themselves, and bring low halves of their own.
Tally Panel::read_with_remainders(Rows rows) {
  std::vector<double> centre(table_.columns());
  for (Index j = 0; j < table_.columns(); ++j) {
    centre[j] = times_two_to(scaling_.centre[j], scaling_.exponent[j]);
  }
  for_ranges([&](Index first, const View& out) {
    table_.read_exact(rows, first, centre.data() + first, out.row_range(0, rows.count));
    fill_zero(out.row_range(rows.count, out.rows - rows.count));
  });
  const Index dropped = missing_ == Missing::drop ? kernels().drop_missing(values_) : 0;
  if (dropped) ones_ = 0;
  const Tally tally = root_weights(rows.count, dropped);
  if (scaled_) scale(rows.count);
  if (!weighted_ && !dropped) return tally;

  // The kernel weights only the high halves.
  const View all = values_.column_range(1, values_.columns - 1), roots = values_.column_range(0, 1);
  if (all.lo && remainders_.empty())
    remainders_ = Matrix(storage_.rows, all.columns, Digits::float64);
  if (all.lo) copy(remainders_.row_range(0, all.rows), all.remainders());
  std::fill(centre.begin(), centre.end(), 0.0);
  kernels().centre_rows(all, centre.data(), roots);
  for (Index j = 0; all.lo && j < all.columns; ++j) {
    double* low = all.remainders().column(j);
    const double* kept = remainders_.column(j);
    for (Index i = 0; i < rows.count; ++i) low[i] += kept[i] * roots(i);
  }
  return tally;
}

void Panel::scale(Index rows) {
  for_ranges([&](Index first, const View& out) {
    for (Index j = 0; j < out.columns; ++j) {
      // Rows without weight had no say in the scale, and could overflow.
      const PowerOfTwo scale(-scaling_.exponent[first + j]);
      for (double* plane : {out.hi, table_.has_remainders() ? out.lo : nullptr}) {
        double* column = plane ? plane + j * out.stride : nullptr;
        for (Index i = 0; column && i < rows; ++i) column[i] = scale(column[i] * (values_(i) != 0));
      }
    }
  });
}

void Panel::keep_remainders() {
  if (values_.lo || !storage_.lo) return;
  values_.lo = storage_.lo;
  fill_zero(values_.remainders());
}

Upcoming Panel::upcoming(Rows rows, Index bytes) {
  upcoming_.clear();
  if (table_.weighted()) table_.list_memory(rows, table_.columns(), 1, bytes, upcoming_);
  for_ranges([&](Index first, const View& out) {
    table_.list_memory(rows, first, out.columns, bytes, upcoming_);
  });
  return {upcoming_.data(), std::ssize(upcoming_)};
}

}  // namespace fast_ols
