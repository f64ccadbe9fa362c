// The results of many fits: a record of float64 for each, laid out as FitFields says.
#pragma once

#include "core/fit/accumulate.hpp"
#include "core/inference/statistics.hpp"

namespace fast_ols {

// What all the fits of a call share.
struct FitSet {
  const Table& table;
  Reading reading;
  Model model;
  bool frequency;
  double min_obs;  // as the user asked

  double* records;
  // A row of predictions for each row of the table, or null. Records then end before `level`.
  double* forecasts;
  // Cleared if a fit is short of rows, rank or digits, which spares a search through the records.
  mutable std::atomic<bool> ordinary = true;

  double parameters() const { return static_cast<double>(table.features() + model.intercept); }
  // A fit with fewer observations is left blank.
  double least_obs() const { return std::max(min_obs, parameters()); }
  void notice(bool unusual) const {
    if (unusual && ordinary.load(std::memory_order_relaxed)) ordinary = false;
  }
  FitFields fields() const { return {table.features(), table.targets()}; }
  Index record_size() const { return forecasts ? fields().level : fields().size; }
  double* record(Index place) const { return records + place * record_size(); }
};

// What is known of a fit before it is solved.
struct PendingFit {
  Index record;
  Index rows = 0;           // that have weight
  Index n_obs = 0;          // unless weights are frequencies
  Index next = -1;          // the row to forecast, if any
  double weight_scale = 1;  // The true weights are this times the ones that were summed.
};

// NaN throughout, but for the count and a rank of 0.
void write_blank(const FitSet& fits, const PendingFit& pending, double n_obs);

// The solution's model is the set's, with the ridge divided by the pending's weight scale.
void write_solution(const FitSet& fits, const PendingFit& pending, const Solution& solution,
                    Workers& workers);

// Takes a written record's rss and standard errors from a fit of y - X·guess on the same rows.
void rewrite_errors(const FitSet& fits, const PendingFit& pending, const Solution& of_residuals,
                    Workers& workers);

// Writes predictions, or residuals if the table has targets, from the whole record that `places`
// gives for each row. A negative place gives NaN. Throws BadValue.
void predict_each(const Table& table, const View& records, const std::int32_t* places,
                  Missing missing, const View& out, Workers& workers);

}  // namespace fast_ols
