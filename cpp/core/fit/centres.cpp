#include "core/fit/centres.hpp"

#include <numeric>

#include "core/fit/forecast.hpp"

namespace fast_ols {
namespace {

double exact_centre(double middle, double deviation) {
  // A centre this many deviations off stays well within kOffCentre. Beyond `kFar`, no value is
  // below half of the middle, so every shift is exact as it is.
  constexpr double kReach = 3, kFar = 16;
  const double size = std::abs(middle);
  if (!(size < kFar * deviation)) return middle;
  if (size <= (kReach + 0.5) * deviation) return 0;
  // Few bits, so that large values can lose them too.
  const double unit = times_two_to(0.25, std::ilogb(deviation));
  return std::copysign(std::ceil((size - kReach * deviation) / unit) * unit, middle);
}

}  // namespace

void centre_finely(Plan& plan, const Table& table, Rows rows, Workers& workers) {
  constexpr Index kSamples = 3, kRows = 24;
  const Plan sampling{plan.scaling, Precision::float64, plan.missing, {}, true};
  Matrix sums[kSamples];
  for (Index s = 0; s < kSamples; ++s) {
    Index order[kRows];
    for (Index i = 0; i < kRows; ++i)
      order[i] = rows[(2 * (kSamples * i + s) + 1) * rows.count / (2 * kSamples * kRows)];
    sums[s] = cross_products(table, {0, kRows, order}, sampling, workers).products;
  }
  for (Index j = 0; j < table.features(); ++j) {
    const auto mean = [&](Index s) { return sums[s](1 + j) / sums[s](0); };
    const double low = std::min(mean(0), mean(1)), high = std::max(mean(0), mean(1));
    const double shift = std::max(low, std::min(high, mean(2)));
    if (std::isfinite(shift)) plan.scaling.centre[j] += shift;
  }
}

void centre_for_exact_shifts(Scaling& scaling, const Moments& moments) {
  for (Index j = 0; j < moments.columns(); ++j) {
    const double mean = moments.scaling.centre[j];
    const double centre =
        exact_centre(mean, std::sqrt(moments.centred_square(j) / moments.weight().hi));
    if (centre != mean || mean == 0) scaling.centre[j] = centre;
  }
}

void centre_for_exact_shifts(Scaling& scaling, const Table& table, Rows rows, Workers& workers) {
  constexpr Index kRows = 48, kColumnsPerTask = 64;
  // Of a normal distribution, in deviations.
  constexpr double kQuartileGap = 1.35;
  // Weights round every value anyway, and sparse sums shift none.
  if (table.weighted() || rows.count < 16 * kRows || !table.sparse_features().empty()) return;
  const std::vector<Index> order = spread_rows(rows, kRows, 1);
  workers.for_ranges(table.features(), kColumnsPerTask, [&](Index first, Index count) {
    const Matrix sample(kRows, count, Digits::float64);
    table.read({0, kRows, order.data()}, first, sample);
    for (Index j = 0; j < count; ++j) {
      if (!is_finite(sample.column_range(j, 1))) continue;
      double* values = sample.column(j);
      std::sort(values, values + kRows);
      const double middle = values[kRows / 2];
      const double squares =
          std::accumulate(values, values + kRows, 0.0,
                          [&](double sum, double v) { return sum + square(v - middle); });
      // Outliers inflate the first measure, and a column of two values the second.
      const double deviation = std::min(std::sqrt(squares / kRows),
                                        (values[3 * kRows / 4] - values[kRows / 4]) / kQuartileGap);
      scaling.centre[first + j] = exact_centre(middle, deviation);
    }
  });
}

}  // namespace fast_ols
