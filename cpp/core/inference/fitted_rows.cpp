#include "core/inference/fitted_rows.hpp"

#include <numeric>

#include "core/fit/accumulate.hpp"
#include "core/inference/diagnostic_tolerances.hpp"

namespace fast_ols {
namespace {

// In lanes, which the compiler can make vectors of. The values are padded.
double sum_of_squares(const double* values, Index count) {
  double lanes[kRowMultiple] = {};
  for (Index i = 0; i < count; i += kRowMultiple) {
    for (Index lane = 0; lane < kRowMultiple; ++lane) lanes[lane] += square(values[i + lane]);
  }
  return std::accumulate(lanes, lanes + kRowMultiple, 0.0);
}

}  // namespace

double rescaled_square(double value, const Solution& from, const Solution& to, Index target) {
  const auto exponent = [&](const Solution& solution) {
    return 2 * solution.scaling.exponent[solution.features() + target] +
           solution.scaling.weight_exponent;
  };
  return times_two_to(value, exponent(from) - exponent(to));
}

FittedRows::FittedRows(const Table& table, const Solution& solution, Index target, Missing missing,
                       bool frequency, Workers& workers)
    : table_(table),
      given_(solution),
      solution_(solution),
      target_(target),
      missing_(missing),
      frequency_(frequency),
      workers_(workers),
      digits_(solution.row_digits()),
      split_(digits_ == Digits::float64 ? split_for(table, solution) : Split(table, {})),
      coefficients_(own_coefficients()) {
  if (missing == Missing::drop && table.targets() > 1)
    lacking_ = lacking_a_target(table, table.all_rows(), workers);
}

Matrix FittedRows::own_coefficients() const {
  const Matrix all = split_coefficients(split_, solution_);
  return all.share(all.column_range(target_, 1));
}

FittedRows::Totals FittedRows::read(Rows rows, Index scratch_columns, const Visit& visit) const {
  ModelRows reader(table_, split_, solution_, {target_, 1}, kHeight, digits_, missing_);
  Panel& panel = reader.panel();
  const Matrix work(kHeight, 1 + scratch_columns, digits_);
  Totals totals;
  for (Index i = 0; i < rows.count; i += kHeight) {
    const Rows part = rows.part(i, kHeight);
    reader.read(part, {lacking_.empty() ? nullptr : &lacking_[part.begin]});
    const double* roots = panel.values().hi;
    totals.rows += std::count_if(roots, roots + part.count, [](double root) { return root > 0; });
    const Index height = panel.values().rows;
    const View residuals = work.block(0, 0, height, 1);
    reader.misfit(coefficients_, residuals);
    for (Index r = 0; r < height; ++r) residuals(r) = -residuals(r);
    totals.weight += sum_of_squares(roots, height);
    totals.rss += sum_of_squares(residuals.hi, height);
    const Rows next = table_.all_rows().part(part.begin + kHeight, kHeight);
    visit({part, reader, roots, residuals.hi, panel.upcoming(next, kHeight * sizeof(double))},
          work.block(0, 1, height, scratch_columns));
  }
  return totals;
}

void FittedRows::read_one(Index first_row, Index scratch_columns, const Visit& visit) const {
  read(table_.all_rows().part(first_row, kHeight), scratch_columns, visit);
}

void FittedRows::read_all(Index scratch_columns, const Visit& visit) const {
  if (table_.rows() == 0) throw OtherRows(0);
  const Index step = kHeight * std::clamp<Index>(2048 / split_.leading(), 1, 128);
  const Totals totals = reduce(
      workers_, count_steps(table_.rows(), step),
      [&](Index task, int) {
        return read(table_.all_rows().part(task * step, step), scratch_columns, visit);
      },
      [](Totals& total, const Totals& part) {
        total = {total.rows + part.rows, total.weight + part.weight, total.rss + part.rss};
      });
  if (!std::isfinite(totals.rss + totals.weight))
    check_values(table_, table_.all_rows(), missing_, workers_);

  const double weight = times_two_to(
      totals.weight, solution_.scaling.weight_exponent - given_.scaling.weight_exponent);
  const double expected = given_.by_target(Solution::kRss, target_);
  // The errors of the slopes add to rss. A step to the least norm may cost half of the digits.
  double share = square(kCoefficientTolerance) * std::max(1.0, given_.inverse_norm);
  for (Index j = 0; given_.rank < given_.features() && j < given_.features(); ++j)
    share = std::max(share, table_.stored_unit(j));
  const double slack =
      kSameRowsTolerance * expected +
      std::min(share, kSameRowsTolerance) * given_.by_target(Solution::kTotalSquare, target_);
  const bool same_rss =
      std::abs(rescaled_square(totals.rss, solution_, given_, target_) - expected) <= slack ||
      (is_rounding(totals.rss) &&
       is_rounding(rescaled_square(expected, given_, solution_, target_)));
  if (totals.rows != given_.tally.rows || !same_rss ||
      !(std::abs(weight - given_.weight) <= kSameRowsTolerance * given_.weight)) {
    throw OtherRows(totals.rows);
  }
}

Extended FittedRows::offset() const {
  Extended sum{};
  for (Index j = 0; solution_.holds_constant && j < solution_.about_mean.columns; ++j)
    sum = sum + solution_.about_mean.get(0, j) * solution_.coef.get(j, target_);
  return sum / extended(solution_.weight);
}

bool FittedRows::is_close() const {
  const double size = total_square() + solution_.weight * square(offset().hi);
  const double condition_square = digits_ == Digits::float64 ? solution_.inverse_norm : 1;
  return rss() < kLeastFloat64Unexplained * std::max(1.0, condition_square) * size;
}

void FittedRows::sharpen() {
  Model model = solution_.model;
  model.collinear = Collinear::drop;
  Solution exact =
      fit_moments(table_, table_.all_rows(), {missing_, Effort::extended}, model, workers_);
  if (exact.tally.rows != given_.tally.rows) throw OtherRows(exact.tally.rows);
  solution_ = std::move(exact);
  digits_ = Digits::extended;
  split_ = Split(table_, {});
  coefficients_ = own_coefficients();
}

bool FittedRows::is_rounding(double scaled_rss) const {
  const Index column = solution_.features() + target_;
  const double uncentred =
      total_square() + solution_.weight * square(solution_.scaling.centre[column] + offset().hi);
  return scaled_rss <= square(kStoredDoubleUnit) * uncentred;
}

double FittedRows::rss_without(Index row) const {
  std::vector<Index> others(table_.rows() - 1);
  std::iota(others.begin(), others.begin() + row, Index{0});
  std::iota(others.begin() + row, others.end(), row + 1);
  const Solution rest = fit_moments(table_, {0, std::ssize(others), others.data()},
                                    {missing_, Effort::automatic}, solution_.model, workers_);
  return rescaled_square(rest.by_target(Solution::kRss, target_), rest, solution_, target_);
}

}  // namespace fast_ols
