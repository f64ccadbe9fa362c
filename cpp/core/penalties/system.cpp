#include "core/penalties/system.hpp"

#include "core/penalties/tolerances.hpp"

namespace fast_ols {
namespace {

int slope_exponent(const Moments& system, Index j, Index t) {
  return system.scaling.exponent[system.features + t] - system.scaling.exponent[j];
}

Extended best_intercept(const Moments& system, Index t, const View& slopes) {
  Extended value = system.mean(system.features + t);
  for (Index j = 0; j < system.features; ++j) {
    if (slopes(j) != 0) value = value - system.mean(j) * slopes.get(j);
  }
  return value;
}

// yᵀy - bᵀ·Xᵀy - bᵀ·(Xᵀy - XᵀX·b)
std::vector<double> rss_in(Digits digits, const Moments& system, const View& slopes) {
  const Matrix gradient(slopes.rows, slopes.columns, digits);
  multiply(gradient, Update::assign, system.xx(), slopes);
  std::vector<double> rss(slopes.columns);
  for (Index c = 0; c < slopes.columns; ++c) {
    const Index t = c % system.targets;
    const Extended explained = dot(slopes, c, system.xy(), t);
    rss[c] = (system.yy().get(0, t) - explained - explained + dot(slopes, c, gradient, c)).hi;
    rss[c] = std::max(rss[c], 0.0);
  }
  return rss;
}

}  // namespace

Moments penalised_system(const Moments& moments, bool intercept, Penalties penalties) {
  double ridge = 0;
  for (const Penalty& penalty : penalties) ridge = std::max(ridge, penalty.ridge);
  const Scaling& scaling = moments.scaling;
  std::vector<int> exponent = scaling.exponent;
  for (Index j = 0; j < moments.features; ++j) {
    if (scaling.scaled_ridge(j, ridge) <= kLargestSquare) continue;
    exponent[j] = (std::ilogb(ridge) - scaling.weight_exponent) / 2;
  }
  if (intercept && exponent == scaling.exponent) return moments;
  Moments system = rescaled(moments, exponent, scaling.weight_exponent);
  if (!intercept) move_origin_to_zero(system);
  return system;
}

void store_slopes(const Moments& system, Index t, const View& slopes, const View& column) {
  const Index p = system.features;
  for (Index j = 0; j < p; ++j) {
    column.set(j, 0, times_two_to(slopes.get(j), slope_exponent(system, j, t)));
  }
  column.set(p, 0, times_two_to(best_intercept(system, t, slopes), system.scaling.exponent[p + t]));
}

void load_slopes(const Moments& system, Index t, const View& column, const View& slopes) {
  for (Index j = 0; j < system.features; ++j) {
    slopes.set(j, 0, times_two_to(column.get(j), -slope_exponent(system, j, t)));
  }
}

Extended mean_residual(const Moments& system, Index t, const View& column, const View& slopes) {
  const Index p = system.features;
  return best_intercept(system, t, slopes) -
         times_two_to(column.get(p), -system.scaling.exponent[p + t]);
}

std::vector<double> centred_rss(const Moments& system, const View& slopes) {
  const std::vector<double> rss = rss_in(Digits::float64, system, slopes);
  for (Index c = 0; c < slopes.columns; ++c) {
    double terms = 0;
    for (Index j = 0; j < slopes.rows; ++j) {
      terms += std::abs(slopes(j, c)) * std::sqrt(std::max(0.0, system.centred_square(j)));
    }
    // Errors are measured against the sum of all the terms' sizes, which few roundings reach.
    if (kLeastSumRoundoffs * kRoundoff * square(terms) > kHeldOutTolerance * rss[c]) {
      return rss_in(Digits::extended, system, slopes);
    }
  }
  return rss;
}

}  // namespace fast_ols
