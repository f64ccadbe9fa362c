#include "core/inference/basis.hpp"

#include "core/solve/ldlt.hpp"

namespace fast_ols {
namespace {

// Below this size a double-double factorisation is too quick to notice.
constexpr Index kAlwaysExtendedSize = 128;

std::vector<Index> independent_features(const Solution& solution) {
  std::vector<Index> kept;
  for (Index j = 0; j < solution.features(); ++j) {
    if (is_independent(solution.status[j])) kept.push_back(j);
  }
  return kept;
}

Matrix independent_gram(const Solution& solution) {
  if (solution.through_rows || solution.gram.rows == solution.rank) return solution.gram;
  return principal_part(solution.gram, independent_features(solution));
}

Ldlt factorise(const View& gram, const Solution& solution, Workers& workers) {
  const bool extended =
      gram.rows <= kAlwaysExtendedSize || solution.inverse_norm > kFloat64InverseNorm;
  // The rank is settled, except that X·Xᵀ still holds its dependent rows.
  std::vector<double> tolerance(gram.rows);
  for (Index j = 0; solution.through_rows && j < gram.rows; ++j)
    tolerance[j] = rank_tolerance(0, 0, gram(j, j));
  const Index rank = solution.through_rows && solution.model.ridge == 0
                         ? solution.rank + solution.model.intercept
                         : gram.rows;
  return {gram, extended ? Digits::extended : Digits::float64, RankRule(tolerance, rank), workers};
}

// Of a symmetric operator, by power iteration.
template <class Apply>
double largest_eigenvalue(Index size, Workers& workers, const Apply& apply) {
  constexpr Index kSteps = 40;
  const Matrix x = random_start(size, 1);
  double norm = 0;
  for (Index step = 0; step < kSteps; ++step) {
    workers.checkpoint();
    apply(x);
    norm = std::sqrt(dot(x, 0, x, 0).hi);
    for (Index i = 0; norm > 0 && i < size; ++i) x(i) /= norm;
  }
  return norm;
}

}  // namespace

Basis::Basis(const Solution& solution, Workers& workers) {
  const std::vector<Index> kept = independent_features(solution);
  const Index p = solution.features(), rank = std::ssize(kept), first = solution.model.intercept;
  const Ldlt ldlt = factorise(independent_gram(solution), solution, workers);

  // L⁻ᵀ·D^-½ makes the centred columns orthonormal.
  const Matrix triangle = Matrix::zeros(rank, rank, ldlt.digits());
  workers.for_ranges(rank, 48, [&](Index j, Index count) {
    for (Index c = j; c < j + count; ++c) triangle.set(c, c, square_root(ldlt.inverse_pivot(c)));
    ldlt.back_substitute(triangle.block(0, j, j + count, count));
  });

  to_unit_ = Matrix::zeros(1 + p, first + rank, Digits::extended);
  heights_.assign(first, 1);
  const Matrix means = Matrix::zeros(2, p, Digits::extended);  // less the centre, and whole
  for (Index i = 0; i < rank; ++i) {
    const Index j = kept[i];
    for (Index c = i; c < rank; ++c) to_unit_.set(1 + j, first + c, triangle.get(i, c));
    heights_.push_back(2 + j);
    means.set(0, j, solution.mean_remainders.get(0, solution.gram.rows == p ? j : i));
    means.set(1, j, means.get(0, j) + extended(solution.scaling.centre[j]));
  }
  if (first) to_unit_.set(0, 0, extended(1) / square_root(extended(solution.weight)));
  parameters_ = Matrix::copy_of(to_unit_, Digits::extended);
  const View slopes = to_unit_.row_range(1, p);
  multiply(to_unit_.row_range(0, 1), Update::subtract, means.row_range(0, 1), slopes);
  multiply(parameters_.row_range(0, 1), Update::subtract, means.row_range(1, 1), slopes);
  describe_fit(solution, triangle);
}

void Basis::describe_fit(const Solution& solution, const View& triangle) {
  const std::vector<Index> kept = independent_features(solution);
  const Index p = solution.features(), k = solution.targets(), rank = std::ssize(kept);
  const bool intercept = solution.model.intercept, all = solution.gram.rows == p;
  const Matrix slopes = Matrix::copy_of(solution.coef, Digits::extended);
  for (Index i = 0; !all && i < rank; ++i)
    copy(slopes.row_range(i, 1), solution.coef.row_range(kept[i], 1));
  const Matrix xy = product(solution.gram, slopes.row_range(0, solution.gram.rows));

  const Matrix products = Matrix::zeros(k + 1, rank, Digits::extended);  // with the kept features
  column_squares_.assign(p, 0);
  for (Index i = 0; i < rank; ++i) {
    const Index j = all ? kept[i] : i;
    for (Index t = 0; t < k; ++t) products.set(t, i, xy.get(j, t));
    if (!intercept) products.set(k, i, solution.about_mean.get(0, j));
    const bool recentred = solution.holds_constant && !intercept;
    column_squares_[kept[i]] = recentred ? solution.about_mean(1, j) : solution.gram(j, j);
  }
  const Matrix coordinates = Matrix::zeros(size(), k + 1, Digits::extended);
  copy(coordinates.row_range(intercept, rank), transposed(product(products, triangle)));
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

void unit_coordinates(const Table& table, const Solution& solution, const Basis& basis, Rows rows,
                      const View& out, Workers& workers) {
  constexpr Index kHeight = 96;
  workers.for_ranges(rows.count, 16 * kHeight, [&](Index first, Index count) {
    Panel panel(table, solution.scaling, {0, 0}, kHeight, solution.row_digits(), Missing::raise);
    const Matrix unit(kHeight, basis.size(), solution.row_digits());
    for (Index i = 0; i < count; i += kHeight) {
      const Rows part = rows.part(first, count).part(i, kHeight);
      panel.read(part);
      basis.transform(panel, unit.row_range(0, panel.values().rows));
      copy(out.row_range(first + i, part.count), unit);
    }
  });
}

double condition_number(const Solution& solution, Workers& workers) {
  const Matrix gram = independent_gram(solution);
  const Index size = gram.rows;
  if (size == 0) return 1;
  const Ldlt ldlt = factorise(gram, solution, workers);
  const auto scale = [&](const View& x, double power) {
    for (Index i = 0; !solution.through_rows && i < size; ++i) x(i) *= std::pow(gram(i, i), power);
  };
  const Matrix image(size, 1, Digits::float64);
  const double largest = largest_eigenvalue(size, workers, [&](const View& x) {
    scale(x, -0.5);
    multiply(image, Update::assign, gram, x);
    copy(x, image);
    scale(x, -0.5);
  });
  const double inverse = largest_eigenvalue(size, workers, [&](const View& x) {
    scale(x, 0.5);
    ldlt.solve(x);
    scale(x, 0.5);
  });
  return std::max(1.0, std::sqrt(largest * inverse));
}

}  // namespace fast_ols
