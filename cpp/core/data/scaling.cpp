#include "core/data/scaling.hpp"

#include <numeric>

namespace fast_ols {
namespace {

double median(double a, double b, double c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

}  // namespace

bool Scaling::is_scaled(Index first, Index count) const {
  const auto begin = exponent.begin() + first;
  return weight_exponent || std::any_of(begin, begin + count, std::identity{});
}

void centre_on_sample(Scaling& scaling, const Table& table, Rows rows, Missing missing,
                      Digits digits) {
  if (rows.count == 0) return;
  constexpr Index kSample = 9, kColumns = 64;
  Index order[kSample];
  for (Index i = 0; i < kSample; ++i) order[i] = rows[(2 * i + 1) * rows.count / (2 * kSample)];
  const Rows sample{0, kSample, order};
  const auto for_columns = [&](const auto& visit) {
    double cells[kSample * kColumns];
    for (Index first = 0; first < table.columns(); first += kColumns) {
      const Index width = std::min(kColumns, table.columns() - first);
      table.read(sample, first, {cells, nullptr, kSample, width, kSample});
      for (Index j = 0; j < width; ++j) visit(first + j, cells + j * kSample);
    }
  };

  double weights[kSample] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
  if (table.weighted()) {
    table.read(sample, table.columns(), {weights, nullptr, kSample, 1, kSample});
  }
  if (missing == Missing::drop) {
    for_columns([&](Index, const double* v) {
      for (Index i = 0; i < kSample; ++i) weights[i] = std::isnan(v[i]) ? 0 : weights[i];
    });
  }
  for_columns([&](Index j, double* v) {
    Index usable = 0;
    for (Index i = 0; i < kSample; ++i) {
      if (weights[i] > 0 && std::isfinite(v[i])) v[usable++] = v[i];
    }
    for (Index i = usable; i < kSample; ++i) v[i] = usable ? v[i - usable] : 0;
    const double middle =
        median(median(v[0], v[3], v[6]), median(v[1], v[4], v[7]), median(v[2], v[5], v[8]));
    const bool stays = digits == Digits::extended && !table.weighted() &&
                       *std::min_element(v, v + kSample) <= 0 &&
                       *std::max_element(v, v + kSample) >= 0;
    scaling.centre[j] = stays ? 0 : times_two_to(middle, -scaling.exponent[j]);
  });
}

void scale_to_unit(Scaling& scaling, const Table& table, Rows rows, Missing missing,
                   Workers& workers) {
  const bool drop = missing == Missing::drop;
  if (table.weighted()) {
    const double heaviest = largest_values(table, rows, {table.columns()}, 0, drop, workers)[0];
    scaling.weight_exponent = (exponent_of(heaviest) + 2) & ~1;
  }
  std::vector<Index> all(table.columns());
  std::iota(all.begin(), all.end(), 0);
  const auto largest = largest_values(table, rows, all, scaling.weight_exponent, drop, workers);
  std::transform(largest.begin(), largest.end(), scaling.exponent.begin(), exponent_of);
  centre_on_sample(scaling, table, rows, missing);
  // The heaviest row now lies within this of zero. A centre beyond it came from weightless rows.
  constexpr double kFarthest = 4;
  for (double& centre : scaling.centre) centre = std::abs(centre) <= kFarthest ? centre : 0;
}

}  // namespace fast_ols
