#include "core/inference/model_rows.hpp"

namespace fast_ols {

Split split_for(const Table& table, const Solution& solution) {
  if (solution.scaling.is_scaled()) return {table, {}};
  const bool has_squares = !solution.through_rows && solution.gram.rows == solution.features();
  return {table, [&](Index j, const SparseColumns&) {
            const double of_mean = square(solution.scaling.centre[j]) * solution.weight;
            return has_squares && of_mean > std::abs(solution.gram(j, j));
          }};
}

Matrix split_coefficients(const Split& split, const Solution& solution) {
  const Matrix whole(1 + solution.features(), solution.targets(), Digits::extended);
  copy(whole.row_range(0, 1), solution.by_target.row_range(Solution::kLevel, 1));
  copy(whole.row_range(1, solution.features()), solution.coef);
  return split.runs.empty() ? whole : split.lift(whole, solution.scaling);
}

void ModelRows::read(Rows rows, Adjustments adjustments) {
  const Adjustments with_entries = reader_.list(rows, adjustments);
  // A missing entry shows by itself, unless its row is to be left out.
  panel_.read(rows, panel_.missing() == Missing::drop ? with_entries : adjustments);
  reader_.weigh(panel_.values().column_range(0, 1), digits_);
}

void ModelRows::multiply_by(const View& coefficients, const View& out) const {
  multiply(out, Update::assign, leading(), coefficients.row_range(0, split_.leading()));
  reader_.add_product(out, coefficients.row_range(split_.leading(), split_.slots));
}

void ModelRows::misfit(const View& coefficients, const View& out) const {
  multiply_by(coefficients, out);
  Extended one = extended(1);
  for (Index t = 0; t < panel_.targets().columns; ++t) {
    multiply(out.column_range(t, 1), Update::subtract, panel_.targets().column_range(t, 1),
             view_of(one));
  }
}

}  // namespace fast_ols
