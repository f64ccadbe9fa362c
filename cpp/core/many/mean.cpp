#include "core/many/mean.hpp"

#include <algorithm>

namespace fast_ols {
namespace {

// The sums of `width` consecutive values, for every window that holds any. `out` has a row for
// each.
void moving_sums(const std::vector<double>& values, Index width, const View& out) {
  Extended sum{};
  for (Index i = 0; i < out.rows; ++i) {
    if (i < std::ssize(values)) sum = sum + extended(values[i]);
    if (i >= width && i - width < std::ssize(values)) sum = sum - extended(values[i - width]);
    out(i) = sum.hi;
  }
}

}  // namespace

MeanOfFits mean_of_fits(const View& paths, Index lags, Workers& workers) {
  const Index count = paths.columns;
  std::vector<Index> used;  // A fit that determines nothing leaves no gap.
  for (Index i = 0; i < paths.rows; ++i) {
    Index j = 0;
    while (j < count && std::isnan(paths(i, j))) ++j;
    if (j < count) used.push_back(i);
  }
  // Squared moving sums give Newey and West's weights. A window that holds every fit sums to zero.
  const Index width = std::min<Index>(lags, std::ssize(used)) + 1;
  const Matrix sums(std::ssize(used) + width, count, Digits::float64);
  MeanOfFits result{Matrix(count, 1, Digits::float64), std::vector<Index>(count),
                    Matrix(count, count, Digits::float64)};
  std::vector<double> errors(count);
  workers.for_each(count, [&](Index j, int) {
    std::vector<double> own, with_gaps;
    Extended total{};
    for (Index i : used) {
      if (!std::isnan(paths(i, j))) total = total + extended(own.emplace_back(paths(i, j)));
    }
    const auto size = static_cast<double>(result.counts[j] = std::ssize(own));
    const double mean = result.means(j) = (total / extended(size)).hi;
    double largest = 0;
    for (double value : own) largest = std::max(largest, std::abs(value - mean));
    const int exponent = exponent_of(largest);
    const auto deviation = [&](double value) { return times_two_to(value - mean, -exponent); };
    for (Index i : used) with_gaps.push_back(std::isnan(paths(i, j)) ? 0 : deviation(paths(i, j)));
    std::ranges::transform(own, own.begin(), deviation);

    const View column = sums.column_range(j, 1);
    moving_sums(own, width, column);
    const double divisor = (static_cast<double>(lags) + 1) * size * (size - 1);
    errors[j] = times_two_to(std::sqrt(dot(column, 0, column, 0).hi / divisor), exponent);
    if (size < 2) errors[j] = kNan;
    // The correlations pair the fits up, so there a coefficient's own gaps stay.
    moving_sums(with_gaps, width, column);
  });
  const Matrix rows = transposed(sums), products(count, count, Digits::float64);
  multiply_transposed(products, Update::assign, rows, rows);
  for (Index j = 0; j < count; ++j) {
    for (Index i = 0; i < count; ++i) {
      const double size = std::sqrt(products(i, i) * products(j, j));
      result.covariance(i, j) = (size > 0 ? products(i, j) / size : 0) * (errors[i] * errors[j]);
    }
  }
  return result;
}

}  // namespace fast_ols
