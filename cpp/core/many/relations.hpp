// The dependences among features, written out: x_j = constant + Σ slope_i·x_i, over earlier ones.
#pragma once

#include "core/fit/accumulate.hpp"
#include "kernels/lane_jobs.hpp"

namespace fast_ols {

// Dependences that seem to hold in all of some rows, as those of a full set of dummies do. With
// them the float64 lanes can solve fits that would need extended precision. They are only a guess:
// each fit judges them by how far its own rows are from them.
class Relations {
 public:
  Relations() = default;
  // Looks in a sample of the rows, if there are enough rows and fits for that to pay.
  Relations(const Table& table, Rows rows, const Reading& reading, const Model& model, Index fits,
            Workers& workers);

  static Index sample_size(Index features) { return std::max<Index>(256, 16 * features); }

  bool empty() const { return vectors_.empty(); }

  // For each relation, a bound on the distance of these rows from it, at its best constant.
  std::vector<double> misfits(Rows rows, Workers& workers) const;

  KnownRelations for_lanes(const std::vector<double>& misfits) const {
    return {empty() ? nullptr : of_feature_.data(), vectors_, misfits.data()};
  }

 private:
  const Table* table_ = nullptr;
  bool intercept_ = true;
  Matrix vectors_;  // a column for each relation: its slopes, and -1 for its own feature
  std::vector<Index> of_feature_;
};

// The probe of a solution of least norm, in the data's own units: see probe.hpp.
std::vector<double> probe_of(const Solution& solution, const Table& table, Workers& workers);

}  // namespace fast_ols
