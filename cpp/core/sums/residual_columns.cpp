#include "core/sums/residual_columns.hpp"

#include "core/sums/panel_products.hpp"
#include "core/support/large_products.hpp"

namespace fast_ols {
namespace {

// The products of [1, X, y] with each residual, once the residuals have replaced their columns.
Matrix residual_products(const std::vector<Index>& columns, const View& slopes, const Table& table,
                         Rows rows, const Plan& plan, Workers& workers) {
  constexpr Index kHeight = 64, kTaskRows = kPanelsPerFlush * kHeight;
  const Index width = 1 + table.columns(), count = std::ssize(columns);
  const Index tasks = count_steps(rows.count, kTaskRows);
  PerSlot<ProductPanel> panels(workers, tasks);
  const auto sum_task = [&](Index task, int slot) {
    ProductPanel& panel = panels.get(slot, table, plan, Range{0, table.targets()}, kHeight);
    const Matrix total = Matrix::zeros(width, count, Digits::extended);
    const Matrix partial = Matrix::zeros(width, count, Digits::float64);
    const Rows own = rows.part(task * kTaskRows, kTaskRows);
    for (Index i = 0; i < own.count; i += kHeight) {
      panel.read(own.part(i, kHeight), {});
      panel.leave_residuals(columns, slopes);
      for (Index d = 0; d < count; ++d) {
        const Patch patch{{0, width}, {1 + columns[d], 1}, Shape::rectangle, 0, d};
        panel.add_products(patch, patch.in(total), patch.in(partial));
      }
    }
    kernels().add(total, partial);
    return total;
  };
  return reduce(workers, tasks, sum_task,
                [](const Matrix& total, const Matrix& part) { kernels().add(total, part); });
}

}  // namespace

void resum_from_residuals(Moments& moments, const std::vector<Index>& columns, const View& slopes,
                          const Table& table, Rows rows, Missing missing, Workers& workers) {
  const Index p = moments.features, all = moments.columns(), count = std::ssize(columns);
  const Plan plan{moments.scaling, Precision::extended, missing};
  const Matrix sums = residual_products(columns, slopes, table, rows, plan, workers);
  const View totals = sums.row_range(0, 1), centred = sums.row_range(1, all);

  const View remainders = moments.products.block(0, 1, 1, all);
  const Matrix means = transposed(remainders);
  const Matrix explained_means = product(remainders.column_range(0, p), slopes);
  for (Index d = 0; d < count; ++d) {
    means.set(columns[d], 0, totals.get(0, d) / moments.weight());
    remainders.set(0, columns[d], explained_means.get(0, d) + means.get(columns[d]));
  }
  multiply(centred, Update::subtract, means, totals);

  // With x = X·c + r, first x's products with the other columns and targets, then with its like.
  const Matrix whole = Matrix::copy_of(centred, Digits::extended);
  multiply(whole.row_range(0, p), Update::add, moments.xx(), slopes, workers);
  multiply(whole.row_range(p, all - p), Update::add, transposed(moments.xy()), slopes);
  const Matrix by_row = transposed(slopes);
  const Matrix of_explained = product(by_row, whole.row_range(0, p));
  const Matrix of_residuals = product(by_row, centred.row_range(0, p));
  for (Index a = 0; a < count; ++a) {
    for (Index b = 0; b < count; ++b) {
      whole.set(columns[b], a,
                of_explained.get(b, a) + of_residuals.get(a, b) + centred.get(columns[b], a));
    }
    for (Index i = 0; i < all; ++i) {
      moments.products.set(1 + columns[a], 1 + i, whole.get(i, a));
      if (i < p) moments.xx().set(i, columns[a], whole.get(i, a));
    }
  }
}

}  // namespace fast_ols
