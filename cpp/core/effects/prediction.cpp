#include "core/effects/prediction.hpp"

#include "core/inference/predict.hpp"

namespace fast_ols {
namespace {

constexpr Index kHeight = 128;

void predict_exactly(const Table& table, const Solution& solution, const Factors& factors,
                     const std::vector<View>& effects, Rows all, const View& out) {
  const Index p = solution.features(), k = solution.targets();
  const bool residuals = table.targets() > 0;
  Panel panel(table, solution.scaling, {0, table.targets()}, kHeight, Digits::extended,
              Missing::raise);
  const Matrix values(kHeight, k, Digits::extended);
  for (Index first = 0; first < all.count; first += kHeight) {
    const Rows rows = all.part(first, kHeight);
    panel.read(rows);
    evaluate(panel, solution, {0, k}, values.row_range(0, panel.values().rows));
    for (Index t = 0; t < k; ++t) {
      const Extended base = extended(residuals ? 0 : solution.scaling.centre[p + t]);
      for (Index i = 0; i < rows.count; ++i) {
        Extended sum = times_two_to(values.get(i, t) + base, solution.scaling.exponent[p + t]);
        for (Index f = 0; f < factors.count(); ++f)
          sum = sum + effects[f].get(factors[f].codes[rows[i]], t);
        out(rows[i], t) = residuals ? -sum.hi : sum.hi;
      }
    }
  }
}

}  // namespace

void predict_with_effects(const Table& table, const Solution& solution, const Factors& factors,
                          const std::vector<View>& effects, Missing missing, const View& out,
                          Workers& workers) {
  const bool exact = effects[0].lo;
  const double sign = table.targets() > 0 ? -1 : 1;
  if (!exact) predict(table, solution, missing, out, workers);
  workers.for_ranges(table.rows(), 128 * kHeight, [&](Index first, Index count) {
    if (exact) return predict_exactly(table, solution, factors, effects, {first, count}, out);
    for (Index t = 0; t < out.columns; ++t) {
      for (Index i = first; i < first + count; ++i) {
        double sum = 0;
        for (Index f = 0; f < factors.count(); ++f) sum += effects[f](factors[f].codes[i], t);
        out(i, t) += sign * sum;
      }
    }
  });
  if (exact && !is_finite(out)) check_values(table, table.all_rows(), missing, workers);
}

}  // namespace fast_ols
