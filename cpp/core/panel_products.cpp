#include "core/panel_products.hpp"

namespace fast_ols {

ProductPanel::ProductPanel(const Table& table, const Plan& plan, Range targets, Index capacity)
    : plan_(plan),
      targets_(targets),
      panel_(table, plan.frame, targets, capacity,
             plan.precision == Precision::extended ? Digits::extended : Digits::float64,
             plan.missing) {
  const Index columns = 1 + table.features() + targets.count;
  if (plan.precision == Precision::extended) work_ = Matrix(columns, 1, Digits::float64);
  if (plan.precision == Precision::float32) {
    work_ = Matrix(round_up(capacity, 2 * kRowMultiple) / 2, columns, Digits::float64);
  }
}

Tally ProductPanel::read(Rows rows, const std::uint8_t* lacking) {
  const Tally tally = panel_.read(rows, lacking);
  if (!plan_.guess.empty()) {
    panel_.keep_remainders();
    multiply(panel_.targets(), Update::subtract, panel_.features(),
             plan_.guess.column_range(targets_.first, targets_.count));
  }
  const View& values = panel_.values();
  if (plan_.precision == Precision::extended) kernels().norm_bounds(values, work_.hi);
  if (plan_.precision == Precision::float32) {
    if (values.rows % (2 * kRowMultiple)) fill_zero(work_);
    kernels().narrow(values, reinterpret_cast<float*>(work_.hi), 2 * work_.stride);
  }
  return tally;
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
  if (plan_.precision == Precision::float32) {
    const auto* narrow = reinterpret_cast<const float*>(work_.hi);
    const Index rows = round_up(values.rows, 2 * kRowMultiple);
    kernels().products_single(job(narrow, narrow, rows, 2 * work_.stride));
    return true;
  }
  Products<double> squares = job(values.hi, values.hi, values.rows, values.stride);
  if (plan_.precision == Precision::float64) {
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

}  // namespace fast_ols
