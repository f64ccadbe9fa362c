#include "core/sums/panel_products.hpp"

namespace fast_ols {

ProductPanel::ProductPanel(const Table& table, const Plan& plan, Range targets, Index capacity)
    : plan_(plan),
      targets_(targets),
      panel_(table, plan.scaling, targets, capacity, digits_of(plan.precision), plan.missing) {
  const Index columns = 1 + table.features() + targets.count;
  if (plan.precision == Precision::extended) work_ = Matrix(columns, 1, Digits::float64);
}

Tally ProductPanel::read(Rows rows, Adjustments adjustments, const Revision& revise) {
  const Tally tally = panel_.read(rows, adjustments);
  if (!plan_.guess.empty()) {
    panel_.keep_remainders();
    multiply(panel_.targets(), Update::subtract, panel_.features(),
             plan_.guess.column_range(targets_.first, targets_.count));
  }
  const View& values = panel_.values();
  if (revise) revise(values);
  if (plan_.precision == Precision::extended) kernels().norm_bounds(values, work_.hi);
  return tally;
}

void ProductPanel::leave_residuals(const std::vector<Index>& columns, const View& slopes) {
  const Matrix explained = product(panel_.features(), slopes);
  panel_.keep_remainders();
  for (Index d = 0; d < slopes.columns; ++d) {
    const View column = panel_.features().column_range(columns[d], 1);
    for (Index i = 0; i < column.rows; ++i) {
      column.set(i, 0, settled(column.get(i) - explained.get(i, d)));
    }
    kernels().norm_bounds(column, work_.hi + 1 + columns[d]);
  }
}

bool ProductPanel::add_products(const Patch& patch, const View& total, const View& partial,
                                Upcoming upcoming) const {
  const View& values = panel_.values();
  const auto job = [&]<class T>(const T* left, const T* right, Index rows, Index stride) {
    return Products<T>{.left = left + patch.left.first * stride,
                       .right = right + patch.right.first * stride,
                       .rows = rows,
                       .left_columns = patch.left.count,
                       .right_columns = patch.right.count,
                       .stride = stride,
                       .shape = patch.shape,
                       .sums = partial,
                       .left_bounds = nullptr,
                       .right_bounds = nullptr,
                       .upcoming = upcoming};
  };
  Products<double> squares = job(values.hi, values.hi, values.rows, values.stride);
  if (plan_.precision != Precision::extended) {
    kernels().products_double(squares);
    return true;
  }
  squares.sums = total;
  squares.left_bounds = work_.hi + patch.left.first;
  squares.right_bounds = work_.hi + patch.right.first;
  kernels().products_extended(squares);
  if (!values.lo) return false;
  // What shifting and weighting rounded away is so small that float64 serves for its terms.
  upcoming = {};
  kernels().products_double(job(values.hi, values.lo, values.rows, values.stride));
  kernels().products_double(job(values.lo, values.hi, values.rows, values.stride));
  return true;
}

PanelSums::PanelSums(const Table& table, const Plan& plan, Range targets, bool targets_only,
                     Index most_rows)
    : shape_{table.features(), targets.count, targets_only},
      height_(shape_.panel_rows(plan.precision)),
      panel_(table, plan, targets, std::min(height_, most_rows)),
      partial_(shape_.zeros(Digits::float64)) {}

Tally PanelSums::add(Rows rows, const View& total, Adjustments adjustments, Rows next) {
  Tally tally;
  for (Index i = 0; i < rows.count; i += height_) {
    tally += panel_.read(rows.part(i, height_), adjustments.from(i));
    const Rows ahead =
        i + height_ < rows.count ? rows.part(i + height_, height_) : next.part(0, height_);
    Upcoming upcoming = ahead.count > 0 ? panel_.upcoming(ahead) : Upcoming{};
    bool changed = false;
    shape_.for_patches([&](const Patch& patch) {
      changed |= panel_.add_products(patch, patch.in(total), patch.in(partial_),
                                     std::exchange(upcoming, {}));
    });
    if ((unflushed_ += changed) == kPanelsPerFlush) flush(total);
  }
  return tally;
}

void PanelSums::flush(const View& total) {
  if (std::exchange(unflushed_, 0)) fast_ols::flush(total, partial_);
}

View PanelSums::take_unflushed() {
  unflushed_ = 0;
  return partial_;
}

}  // namespace fast_ols
