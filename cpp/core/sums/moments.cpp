#include "core/sums/moments.hpp"

#include <limits>
#include <stdexcept>

#include "core/support/large_products.hpp"
#include "core/support/tolerances.hpp"

namespace fast_ols {
namespace {

// In place of a feature, `select_features` takes this for a column of zeros.
constexpr Index kZeroColumn = -1;

// Adds a[i]·b[j] to every centred product of the given columns.
void add_outer_product(const Moments& moments, Range columns, const View& a, const View& b) {
  const Index p = moments.features;
  multiply_transposed(moments.products.block(1, 1 + columns.first, p, columns.count), Update::add,
                      a.row_range(0, p), b.row_range(columns.first, columns.count));
  for (Index j = std::max(p, columns.first); j < columns.first + columns.count; ++j) {
    moments.yy().set(0, j - p, moments.yy().get(0, j - p) + a.get(j) * b.get(j));
  }
}

void set_mean(Moments& moments, Index j, double centre, Extended offset) {
  const double rounded = (extended(centre) + offset).hi;
  moments.scaling.centre[j] = rounded;
  moments.products.set(0, 1 + j, exact_sum(centre, -rounded) + offset);
}

// From the moments of y - X·guess to those of y. The same XᵀX that the solver will use turns them
// back, so its rounding touches only the small difference between the guess and the solution.
void undo_guess(const Moments& moments, const View& guess, Range targets, const View& offsets) {
  const View xy = moments.xy().column_range(targets.first, targets.count);
  const Matrix before = Matrix::copy_of(xy, Digits::extended);
  multiply(xy, Update::add, moments.xx(), guess);
  kernels().add(before, xy);
  for (Index t = 0; t < targets.count; ++t) {
    const Index target = targets.first + t, j = moments.features + target;
    moments.yy().set(0, target, moments.yy().get(0, target) + dot(guess, t, before, t));
    offsets.set(j, 0, offsets.get(j) + dot(guess, t, offsets, 0));
  }
}

Matrix with_earlier_features(const Matrix& sums, Moments& earlier) {
  const Index p = earlier.features;
  Matrix products = std::move(earlier.products);
  for (Index j = 0; j <= p; ++j) products.set(0, j, sums.get(j));
  copy(products.column_range(1 + p, earlier.targets), sums.column_range(1, earlier.targets));
  return products;
}

// log2 of a scaled sum of squares in the data's own units, or the least int for zero.
int true_exponent(double scaled, int exponent) {
  return scaled > 0 ? std::ilogb(scaled) + exponent : std::numeric_limits<int>::min();
}

// Exponents that bring the larger of the two sides to about 1.
Scaling common_scale(const Moments& a, const Moments& b) {
  Scaling scaling(a.columns());
  const auto larger = [&](const auto& size) { return std::max(size(a), size(b)); };
  scaling.weight_exponent = ~1 & larger([](const Moments& m) {
    return true_exponent(m.weight().hi, m.scaling.weight_exponent);
  });
  for (Index j = 0; j < a.columns(); ++j) {
    const int exponent = larger([&](const Moments& m) {
      return true_exponent(m.uncentred_square(j),
                           2 * m.scaling.exponent[j] + m.scaling.weight_exponent);
    });
    if (exponent == std::numeric_limits<int>::min()) continue;
    scaling.exponent[j] = (exponent - scaling.weight_exponent) / 2;
  }
  return scaling;
}

// `heavy` has at least the weight of `light`, so the merged mean stays nearer to its centre.
Moments merge_in_scale(const Moments& heavy, const Moments& light) {
  Moments total = heavy;
  total.tally += light.tally;
  total.products = Matrix::copy_of(heavy.products, Digits::extended);
  kernels().add(total.products, light.products);
  if (light.tally.rows == 0) return total;

  const Index columns = total.columns();
  const Extended share = light.weight() / total.weight(), joint = share * heavy.weight();
  const Matrix gaps(columns, 2, Digits::extended);
  for (Index j = 0; j < columns; ++j) {
    const Extended gap = exact_sum(light.scaling.centre[j], -heavy.scaling.centre[j]) +
                         (light.mean_remainder(j) - heavy.mean_remainder(j));
    gaps.set(j, 0, gap);
    gaps.set(j, 1, gap * joint);
    set_mean(total, j, heavy.scaling.centre[j], heavy.mean_remainder(j) + gap * share);
    total.stored_unit[j] = std::max(heavy.stored_unit[j], light.stored_unit[j]);
  }
  add_outer_product(total, {0, columns}, gaps.column_range(0, 1), gaps.column_range(1, 1));
  mirror_upper(total.xx());
  return total;
}

}  // namespace

Moments to_moments(Sums sums, const Table& table, const Plan& plan, Moments* earlier,
                   Workers& workers) {
  const Index p = table.features(), columns = table.columns();
  Moments moments{p,
                  table.targets(),
                  sums.tally,
                  plan.scaling,
                  std::vector<double>(columns),
                  plan.targets_only ? with_earlier_features(sums.products, *earlier)
                                    : std::move(sums.products)};
  for (Index j = 0; j < columns; ++j) moments.stored_unit[j] = table.stored_unit(j);
  if (moments.tally.rows == 0) return moments;

  const Matrix work(columns, 2, Digits::extended);
  const View negated_sums = work.column_range(0, 1), offsets = work.column_range(1, 1);
  const auto find_offsets = [&](Range range) {
    for (Index j = range.first; j < range.first + range.count; ++j) {
      negated_sums.set(j, 0, -moments.products.get(0, 1 + j));
      offsets.set(j, 0, moments.products.get(0, 1 + j) / moments.weight());
    }
  };
  find_offsets({0, p});
  if (!plan.targets_only) {
    add_and_mirror(moments.xx(), negated_sums.row_range(0, p), offsets.row_range(0, p), workers);
  }
  for (Index j = 0; j < p; ++j) set_mean(moments, j, plan.scaling.centre[j], offsets.get(j));
  workers.for_ranges(moments.targets, kTargetsPerTask, [&](Index first, Index count) {
    find_offsets({p + first, count});
    add_outer_product(moments, {p + first, count}, negated_sums, offsets);
    if (!plan.guess.empty()) {
      undo_guess(moments, plan.guess.column_range(first, count), {first, count}, offsets);
    }
    for (Index j = p + first; j < p + first + count; ++j) {
      set_mean(moments, j, plan.scaling.centre[j], offsets.get(j));
    }
  });
  return moments;
}

Moments rescaled(const Moments& moments, const std::vector<int>& exponent, int weight_exponent) {
  Moments result = moments;
  result.scaling.exponent = exponent;
  result.scaling.weight_exponent = weight_exponent;
  result.products = Matrix::copy_of(moments.products, Digits::extended);
  if (exponent == moments.scaling.exponent && weight_exponent == moments.scaling.weight_exponent)
    return result;
  const auto change = [&](Index j) { return moments.scaling.exponent[j] - exponent[j]; };
  const int weight_change = moments.scaling.weight_exponent - weight_exponent;
  const auto move = [&](Index i, Index j, int by) {
    result.products.set(i, j, times_two_to(moments.products.get(i, j), by));
  };
  move(0, 0, weight_change);
  for (Index j = 0; j < moments.columns(); ++j) {
    result.scaling.centre[j] = times_two_to(moments.scaling.centre[j], change(j));
    move(0, 1 + j, change(j));
    for (Index i = 0; i < moments.features; ++i)
      move(1 + i, 1 + j, weight_change + change(i) + change(j));
    if (j >= moments.features) move(1 + moments.features, 1 + j, weight_change + 2 * change(j));
  }
  return result;
}

void move_origin_to_zero(Moments& moments) {
  const Matrix means(moments.columns(), 2, Digits::extended);
  for (Index j = 0; j < moments.columns(); ++j) {
    means.set(j, 0, moments.mean(j));
    means.set(j, 1, moments.mean(j) * moments.weight());
    set_mean(moments, j, 0, {});
  }
  add_outer_product(moments, {0, moments.columns()}, means.column_range(0, 1),
                    means.column_range(1, 1));
}

Moments merge(const Moments& a, const Moments& b) {
  if (a.features != b.features || a.targets != b.targets) {
    throw std::invalid_argument("moments of different columns cannot be merged");
  }
  if (b.tally.rows == 0) return merge_in_scale(a, b);
  if (a.tally.rows == 0) return merge_in_scale(b, a);
  const auto ordered = [](const Moments& x, const Moments& y) {
    return x.weight().hi >= y.weight().hi ? merge_in_scale(x, y) : merge_in_scale(y, x);
  };
  if (!a.scaling.is_scaled() && !b.scaling.is_scaled()) return ordered(a, b);
  const Scaling scale = common_scale(a, b);
  return ordered(rescaled(a, scale.exponent, scale.weight_exponent),
                 rescaled(b, scale.exponent, scale.weight_exponent));
}

bool are_alike(const Moments& a, const Moments& other) {
  // Cutting the same rows into other batches moves a correlation by up to about 1e-13.
  constexpr double kTolerance = 1e-11;
  if (a.features != other.features || a.targets != other.targets ||
      a.tally.rows != other.tally.rows || a.tally.dropped != other.tally.dropped) {
    return false;
  }
  if (a.tally.rows == 0) return true;
  const Moments b = rescaled(other, a.scaling.exponent, a.scaling.weight_exponent);
  const double weight = a.weight().hi;
  bool alike = std::abs(b.weight().hi - weight) <= kTolerance * weight;
  std::vector<double> deviation(a.columns());
  for (Index j = 0; j < a.columns(); ++j) {
    // A mean is rounded, and a constant column may show that rounding as its deviation.
    const double rounding = 4 * kRoundoff * std::abs(a.scaling.centre[j]);
    deviation[j] = std::sqrt(std::abs(a.centred_square(j)) / weight) + rounding;
    alike &=
        std::abs(b.scaling.centre[j] - a.scaling.centre[j]) <= kTolerance * deviation[j] + rounding;
    const double allowed = kTolerance * weight * deviation[j];
    alike &= std::abs(b.centred_square(j) - a.centred_square(j)) <= allowed * deviation[j];
    for (Index i = 0; i < std::min(j, a.features); ++i) {
      alike &=
          std::abs(b.products(1 + i, 1 + j) - a.products(1 + i, 1 + j)) <= allowed * deviation[i];
    }
  }
  return alike;
}

Moments with_zero_columns(const Moments& moments, Index features, Index targets) {
  const Index columns = features + targets;
  Moments result{features,
                 targets,
                 moments.tally,
                 Scaling(columns),
                 std::vector<double>(columns),
                 Matrix::zeros(features + 2, 1 + columns, Digits::extended)};
  result.scaling.weight_exponent = moments.scaling.weight_exponent;
  result.products.set(0, 0, moments.weight());
  return result;
}

Moments select_features(const Moments& moments, const std::vector<Index>& features) {
  const Index p = std::ssize(features), columns = p + moments.targets;
  for (Index feature : features) {
    if (feature < kZeroColumn || feature >= moments.features)
      throw std::out_of_range("no such column");
  }
  Moments result = with_zero_columns(moments, p, moments.targets);
  for (Index j = 0; j < columns; ++j) {
    const Index from = j < p ? features[j] : moments.features + j - p;
    if (from == kZeroColumn) continue;
    result.scaling.centre[j] = moments.scaling.centre[from];
    result.scaling.exponent[j] = moments.scaling.exponent[from];
    result.stored_unit[j] = moments.stored_unit[from];
    result.products.set(0, 1 + j, moments.mean_remainder(from));
    for (Index i = 0; i < p; ++i) {
      if (features[i] == kZeroColumn) continue;
      result.products.set(1 + i, 1 + j, moments.products.get(1 + features[i], 1 + from));
    }
  }
  copy(result.yy(), moments.yy());
  return result;
}

}  // namespace fast_ols
