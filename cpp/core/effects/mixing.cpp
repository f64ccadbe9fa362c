#include "core/effects/mixing.hpp"

#include "core/solve/rank.hpp"

namespace fast_ols {
namespace {

void scale(const View& column, int exponent) {
  if (exponent == 0) return;
  const PowerOfTwo factor(exponent);
  for (double* plane : {column.hi, column.lo}) {
    for (Index i = 0; plane && i < column.rows; ++i) plane[i] = factor(plane[i]);
  }
}

double mixed_unit(const Moments& moments, const View& coef, double uncentred_square) {
  double tolerance = 0;
  for (Index j = 0; j < moments.columns(); ++j) {
    if (coef(j) == 0) continue;
    tolerance +=
        std::abs(coef(j)) * rank_tolerance(moments.stored_unit[j], moments.uncentred_square(j),
                                           moments.centred_square(j));
  }
  return uncentred_square > 0 ? tolerance / std::sqrt(uncentred_square) : 1;
}

}  // namespace

Mixing::Mixing(const Moments& moments, const std::vector<Index>& feature_origins,
               const std::vector<Index>& target_origins)
    : scaling(moments.scaling),
      features(std::ssize(feature_origins)),
      origin(feature_origins),
      copies(features) {
  origin.insert(origin.end(), target_origins.begin(), target_origins.end());
  coef = Matrix::zeros(moments.columns(), columns(), Digits::extended);
  base = Matrix::zeros(1, columns(), Digits::extended);
  for (Index c = 0; c < columns(); ++c) {
    coef(origin[c], c) = 1;
    base(0, c) = scaling.centre[origin[c]];
  }
}

void Mixing::add(Index c, Extended factor, const Mixing& other, Index d) const {
  multiply(coef.column_range(c, 1), Update::add, other.coef.column_range(d, 1), view_of(factor));
  base.set(0, c, base.get(0, c) + factor * other.base.get(0, d));
}

Moments mixed(const Moments& moments, const Mixing& mixing) {
  const Index p = moments.features, q = mixing.features, columns = mixing.columns();
  Moments result = with_zero_columns(moments, q, columns - q);

  // The old features' products with each new column.
  const View old_products = moments.products.block(1, 1, p, moments.columns());
  const Matrix half(p, columns, Digits::extended);
  const Index copies = mixing.copies, made = columns - copies;
  for (Index c = 0; c < copies; ++c)
    copy(half.column_range(c, 1), old_products.column_range(mixing.origin[c], 1));
  multiply(half.column_range(copies, made), Update::assign, old_products,
           mixing.coef.column_range(copies, made));
  for (Index i = 0; i < q; ++i) {
    for (Index c = i; c < columns; ++c) {
      result.products.set(
          1 + i, 1 + c, i < copies ? half.get(mixing.origin[i], c) : dot(half, c, mixing.coef, i));
    }
  }
  mirror_upper(result.xx());

  const Matrix means = Matrix::copy_of(mixing.base, Digits::extended);
  multiply(means, Update::add, moments.products.block(0, 1, 1, moments.columns()), mixing.coef);
  for (Index c = 0; c < columns; ++c) {
    const Index origin = mixing.origin[c];
    result.scaling.exponent[c] = moments.scaling.exponent[origin];
    result.scaling.centre[c] = means(0, c);
    result.products.set(0, 1 + c, extended(means.get(0, c).lo));
    if (c >= q) {
      Extended square = dot(half, c, mixing.coef, c);
      if (origin >= p) {
        const Extended own = mixing.coef.get(origin, c);
        square = square + own * (dot(old_products, origin, mixing.coef, c) +
                                 own * moments.yy().get(0, origin - p));
      }
      result.yy().set(0, c - q, square.hi > 0 ? square : Extended{});
    }
    result.stored_unit[c] = c < copies ? moments.stored_unit[origin]
                                       : mixed_unit(moments, mixing.coef.column_range(c, 1),
                                                    result.uncentred_square(c));
  }
  return result;
}

MixedColumns::MixedColumns(Table table, Mixing mixing, Table::Role role)
    : CentredColumns(table.rows(), role == Table::Role::feature
                                       ? mixing.features
                                       : mixing.columns() - mixing.features),
      table_(std::move(table)),
      mixing_(std::move(mixing)),
      first_(role == Table::Role::feature ? 0 : mixing_.features) {
  for (Index j = 0; j < table_.columns(); ++j) {
    own_centre_.push_back(times_two_to(mixing_.scaling.centre[j], mixing_.scaling.exponent[j]));
  }
}

void MixedColumns::read_panel(Rows rows, Index first, const double* centre, const View& out) const {
  first += first_;
  const Index copies = std::clamp<Index>(mixing_.copies - first, 0, out.columns);
  for (Index j = 0, run; j < copies; j += run) {
    const Index* origin = &mixing_.origin[first + j];
    for (run = 1; j + run < copies && origin[run] == origin[0] + run;) ++run;
    table_.read_exact(rows, origin[0], centre + j, out.column_range(j, run));
  }
  if (copies == out.columns) return;
  combine(rows, first + copies, centre + copies, out.column_range(copies, out.columns - copies));
}

void MixedColumns::combine(Rows rows, Index first, const double* centre, const View& out) const {
  const std::vector<int>& exponent = mixing_.scaling.exponent;
  const Digits digits = out.lo ? Digits::extended : mixing_.digits;
  const Index columns = table_.columns();
  const Matrix work(rows.count, columns + out.columns, digits);
  const View old = work.column_range(0, columns), sums = work.column_range(columns, out.columns);
  table_.read_exact(rows, 0, own_centre_.data(), old);
  for (Index j = 0; j < columns; ++j) scale(old.column_range(j, 1), -exponent[j]);
  for (Index c = 0; c < out.columns; ++c) {
    const double own = times_two_to(centre[c], -exponent[mixing_.origin[first + c]]);
    const Extended start = mixing_.base.get(0, first + c) - extended(own);
    for (Index i = 0; i < rows.count; ++i) sums.set(i, c, start);
  }
  multiply(sums, Update::add, old, mixing_.coef.column_range(first, out.columns));
  for (Index c = 0; c < out.columns; ++c)
    scale(sums.column_range(c, 1), exponent[mixing_.origin[first + c]]);
  copy(out, sums);
  for (Index c = 0; out.lo && c < out.columns; ++c) {
    for (Index i = 0; i < rows.count; ++i) {
      if (std::isnan(out(i, c))) out.remainders()(i, c) = 0;
    }
  }
}

}  // namespace fast_ols
