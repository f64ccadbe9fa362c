#include "core/fit/forecast.hpp"

namespace fast_ols {
namespace {

constexpr Index kFirstColumns = 64, kRowsPerColumn = 4;
// The samples may take about this share of a pass's multiplications.
constexpr double kLargestShare = 1.0 / 32;
// A pass with fewer multiplications than this takes too little time to be worth a sample.
constexpr double kLeastWork = 1 << 29;
// The estimated norm of the inverse for uncorrelated columns, with room for chance.
constexpr double kUncorrelated = 2, kChance = 1.3;
// A sample understates the inverse norm of columns with a common factor, and a float32 pass that
// fails costs more than it could gain. So it needs a mean square correlation below this.
constexpr double kMostSingleCorrelation = 0.04;

// How much chance alone enlarges the inverse of XᵀX, for so few rows (Marchenko and Pastur).
double crowding(Index rows, Index columns) {
  return 1 / square(1 - std::sqrt(static_cast<double>(columns) / static_cast<double>(rows)));
}

// As they would be with endless rows.
struct Outlook {
  double inverse_norm = kUncorrelated;
  double mean_square_correlation = 0;
};

Outlook look_at(Index count, const Problem& problem, const Plan& plan, Workers& workers) {
  // Four runs of columns show the correlations of both near and distant ones.
  const Index p = problem.table.features();
  const std::vector<Index> columns = spread_rows({0, p}, count, count / 4);
  const std::vector<Index> order = spread_rows(problem.rows, kRowsPerColumn * count, 1);
  const Table table = problem.table.with_features(columns);
  Plan sampling{Scaling(table.columns()), Precision::float64, plan.missing};
  for (Index j = 0; j < table.columns(); ++j)
    sampling.scaling.centre[j] = plan.scaling.centre[j < count ? columns[j] : p + j - count];
  const Moments moments =
      to_moments(cross_products(table, {0, std::ssize(order), order.data()}, sampling, workers),
                 table, sampling, nullptr, workers);
  const Index rows = moments.tally.rows;
  if (rows < 2 * count || !is_finite(moments.xx())) return {};

  // A few columns that the others explain can be summed apart, or are an accident of the sample.
  const Factorisation factorisation(moments.products.share(moments.xx()),
                                    std::vector<double>(count), count, workers,
                                    {.provisional = true, .limit = kFloat64InverseNorm});
  const bool hopeless = 4 * std::ssize(factorisation.undecided()) > count;
  const double size = static_cast<double>(count);
  const double off_diagonal = (square(error_growth(moments.xx(), workers)) - size) / square(size);
  return {hopeless ? kUselessInverseNorm : factorisation.inverse_norm() / crowding(rows, count),
          std::max(0.0, off_diagonal - 1 / static_cast<double>(rows))};
}

}  // namespace

std::vector<Index> spread_rows(Rows rows, Index count, Index run) {
  const Index runs = count / run;
  std::vector<Index> order(runs * run);
  for (Index i = 0; i < std::ssize(order); ++i) {
    order[i] = rows[(rows.count - run) * (i / run) / (runs - 1) + i % run];
  }
  return order;
}

Precision forecast_precision(const Problem& problem, const Plan& plan, Workers& workers) {
  const Index n = problem.rows.count, p = problem.table.features();
  if (p < kFirstColumns) return plan.precision;
  const double size = static_cast<double>(p), work = static_cast<double>(n) * square(size);
  const auto precision_for = [&](const Outlook& outlook) {
    const double amplification = outlook.inverse_norm * crowding(n, p);
    const double growth = std::sqrt(
        size + square(size) * (outlook.mean_square_correlation + 1 / static_cast<double>(n)));
    const auto holds = [&](Precision precision, double factor) {
      return noise_of(precision, p) * amplification * factor <= problem.tolerance_of(precision);
    };
    const bool has_common_factor = outlook.mean_square_correlation > kMostSingleCorrelation;
    if (plan.precision == Precision::float32 && !has_common_factor && holds(Precision::float32, 1))
      return Precision::float32;
    return holds(Precision::float64, growth) ? Precision::float64 : Precision::extended;
  };

  // Twice as many columns each time, for as long as that makes the condition worse.
  Outlook outlook;
  if (work < kLeastWork && plan.precision != Precision::float32) return precision_for(outlook);
  for (Index count = kFirstColumns; precision_for(outlook) != Precision::extended; count *= 2) {
    const Index rows = kRowsPerColumn * count;
    const double cost = static_cast<double>(rows * count * count);
    if (count > p || rows > n || (count > kFirstColumns && cost > kLargestShare * work)) break;
    const double before = outlook.inverse_norm;
    outlook = look_at(count, problem, plan, workers);
    if (outlook.inverse_norm <= kChance * before) break;
  }
  return precision_for(outlook);
}

}  // namespace fast_ols
