#include "core/inference/basis.hpp"

#include "core/inference/gram_factor.hpp"
#include "core/support/large_products.hpp"

namespace fast_ols {

Basis::Basis(const Solution& solution, Workers& workers) {
  const std::vector<Index> kept = independent_features(solution);
  const Index p = solution.features(), rank = std::ssize(kept), first = solution.model.intercept;
  const GramFactor factor(solution, workers);
  to_unit_ = Matrix(1 + p, first + rank, factor.digits());
  parameters_ = Matrix(1 + p, first + rank, factor.digits());

  const View triangle = to_unit_.block(1, first, rank, rank);
  factor.write_orthonormaliser(triangle, workers);
  describe_fit(solution, kept, triangle, workers);

  heights_.assign(first, 1);
  const Matrix means(rank, 2, Digits::extended);  // less the centre, and whole
  for (Index i = 0; i < rank; ++i) {
    heights_.push_back(2 + kept[i]);
    means.set(i, 0, solution.mean_remainders.get(0, solution.gram.rows == p ? kept[i] : i));
    means.set(i, 1, means.get(i, 0) + extended(solution.scaling.centre[kept[i]]));
  }
  const Matrix levels = Matrix::zeros(rank, 2, factor.digits());
  multiply(levels, Update::subtract, Operand(triangle, Part::upper).transpose(), means, workers);

  if (first) {
    fill_zero(to_unit_.column_range(0, 1));
    to_unit_.set(0, 0, extended(1) / square_root(extended(solution.weight)));
    copy(parameters_.column_range(0, 1), to_unit_);
  }
  constexpr Index kColumnsPerTask = 128;
  workers.for_ranges(rank, kColumnsPerTask, [&](Index begin, Index count) {
    for (Index c = begin; c < begin + count; ++c) {
      const View column = to_unit_.column_range(first + c, 1);
      if (rank < p) fill_zero(column.row_range(1 + rank, p - rank));
      // Rows move down to their features' places.
      for (Index i = c; i >= 0 && kept[i] != i; --i) {
        column.set(1 + kept[i], 0, column.get(1 + i));
        column.set(1 + i, 0, {});
      }
      column.set(0, 0, levels.get(c, 0));
      copy(parameters_.column_range(first + c, 1), column);
      parameters_.set(0, first + c, levels.get(c, 1));
    }
  });
}

void Basis::describe_fit(const Solution& solution, const std::vector<Index>& kept,
                         const View& triangle, Workers& workers) {
  const Index p = solution.features(), k = solution.targets(), rank = std::ssize(kept);
  const bool intercept = solution.model.intercept, all = solution.gram.rows == p;
  const Matrix slopes = Matrix::copy_of(solution.coef, Digits::extended);
  for (Index i = 0; !all && i < rank; ++i)
    copy(slopes.row_range(i, 1), solution.coef.row_range(kept[i], 1));
  const Matrix xy(solution.gram.rows, k, Digits::extended);
  multiply(xy, Update::assign, solution.gram, slopes.row_range(0, xy.rows), workers);

  const Matrix products = Matrix::zeros(rank, k + 1, Digits::extended);  // with the kept features
  column_squares_.assign(p, 0);
  for (Index i = 0; i < rank; ++i) {
    const Index j = all ? kept[i] : i;
    for (Index t = 0; t < k; ++t) products.set(i, t, xy.get(j, t));
    if (!intercept) products.set(i, k, solution.about_mean.get(0, j));
    const bool recentred = solution.holds_constant && !intercept;
    column_squares_[kept[i]] = recentred ? solution.about_mean(1, j) : solution.gram(j, j);
  }
  const Matrix coordinates = Matrix::zeros(size(), k + 1, digits_of(triangle));
  multiply(coordinates.row_range(intercept, rank), Update::add,
           Operand(triangle, Part::upper).transpose(), products, workers);
  if (intercept) coordinates(0, k) = 1;
  fitted_ = coordinates.share(coordinates.column_range(0, k));
  constant_ = coordinates.share(coordinates.column_range(k, 1));
}

void Basis::transform(const Panel& panel, const View& out, Upcoming upcoming) const {
  // A few columns at a time, so that most of the zeros below the diagonal are skipped.
  constexpr Index kStep = 4;
  for (Index j = 0; j < size(); j += kStep) {
    const Index count = std::min(kStep, size() - j), height = heights_[j + count - 1];
    fetch_share(upcoming, out.rows * sizeof(double), j, j + count, size());
    multiply(out.column_range(j, count), Update::assign, panel.values().column_range(0, height),
             to_unit_.block(0, j, height, count));
  }
}

}  // namespace fast_ols
