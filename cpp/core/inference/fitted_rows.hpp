// A second look at the rows of a fit, for one of its targets.
#pragma once

#include "core/inference/model_rows.hpp"
#include "core/inference/statistics.hpp"

namespace fast_ols {

// The rows are not those that were fitted.
struct OtherRows : std::exception {
  explicit OtherRows(Index count) : rows(count) {}
  Index rows;  // that have weight and no missing value
  const char* what() const noexcept override { return "these are not the rows of the fit"; }
};

// A panel's rows in scaled units. Each has the factor √w, which is zero if the row was left out.
struct ResidualPanel {
  Rows rows;
  ModelRows& reader;
  const double* roots;
  const double* residuals;
  Upcoming upcoming;  // for the visitor to fetch
};

class FittedRows {
 public:
  static constexpr Index kHeight = 96;
  using Visit = std::function<void(const ResidualPanel&, const View& scratch)>;

  // The table must outlive this.
  FittedRows(const Table& table, const Solution& solution, Index target, Missing missing,
             bool frequency, Workers& workers);

  // Visits every panel, several at once. Throws BadValue or OtherRows afterwards.
  void read_all(Index scratch_columns, const Visit& visit) const;
  // Visits the panel that starts at this multiple of kHeight.
  void read_one(Index first_row, Index scratch_columns, const Visit& visit) const;

  // Whether the fit is so close that float64 residuals would be mostly rounding.
  bool is_close() const;
  // Solves again from extended sums, and reads rows in double-double from then on.
  void sharpen();
  // Whether the rounding of y could explain this sum of squared residuals.
  bool is_rounding(double scaled_rss) const;

  // The rss of the fit to all rows but one.
  double rss_without(Index row) const;

  const Table& table() const { return table_; }
  // Sparse columns are listed only while float64 serves.
  const Split& split() const { return split_; }
  const Matrix& coefficients() const { return coefficients_; }  // of the split coordinates
  const Solution& solution() const { return solution_; }
  Index target() const { return target_; }
  Missing missing() const { return missing_; }
  bool frequency() const { return frequency_; }
  Workers& workers() const { return workers_; }
  // Of the fitted values less the centre, if columns stand in for the intercept. Otherwise zero.
  Extended offset() const;
  double rss() const { return solution_.by_target(Solution::kRss, target_); }
  Statistics statistics() const { return {solution_, count_observations(solution_, frequency_)}; }

 private:
  struct Totals {
    Index rows = 0;
    double weight = 0, rss = 0;
  };
  Totals read(Rows rows, Index scratch_columns, const Visit& visit) const;
  Matrix own_coefficients() const;
  double total_square() const { return solution_.by_target(Solution::kTotalSquare, target_); }

  const Table& table_;
  const Solution given_;
  Solution solution_;
  Index target_;
  Missing missing_;
  bool frequency_;
  Workers& workers_;
  Digits digits_;
  Split split_;
  Matrix coefficients_;
  std::vector<std::uint8_t> lacking_;  // if rows are dropped among several targets
};

// A sum of squares of a target in one solution's scaled units, in another's.
double rescaled_square(double value, const Solution& from, const Solution& to, Index target);

}  // namespace fast_ols
