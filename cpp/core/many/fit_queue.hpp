// Collects the sums of small fits, solves them a vector at a time, and writes their records.
#pragma once

#include "core/many/records.hpp"
#include "core/many/relations.hpp"

namespace fast_ols {

// The lanes' work grows with p³ and leaves the cache. Wider fits go to the full solver.
constexpr Index kMostLaneFeatures = 128;

inline bool suits_lanes(const FitSet& fits) {
  return fits.table.features() <= kMostLaneFeatures && !fits.model.selects();
}

// The relations that the float64 lanes may use, if they are to run.
inline Relations find_relations(const FitSet& fits, Rows rows, Index count, Workers& workers) {
  if (!suits_lanes(fits) || fits.reading.effort == Effort::extended) return {};
  return {fits.table, rows, fits.reading, fits.model, count, workers};
}

// Callers try float64, then double-double for the fits that come back doubtful, and then the full
// solver for those that still do.
class FitQueue {
 public:
  static constexpr Index kSlots = 64;

  // `terms` is the length of the float64 sums, if they are longer than those of a panel's lane.
  FitQueue(const FitSet& fits, Digits digits, Workers& workers, Index terms = 0);

  // Call this before summing, as it starts to watch this thread for underflow. The relations must
  // outlive the next `finish`.
  void start(KnownRelations relations = {});

  Index room() const { return kSlots - std::ssize(pending_); }
  // Where the packed sums of the next fits go. A further vector of rows may be written to.
  View vacant_sums(Index count) const { return sums_.row_range(std::ssize(pending_), count); }
  // The same with the decay squared, for a set that has `freedoms`.
  View vacant_twice_decayed(Index count) const {
    return twice_decayed_.row_range(std::ssize(pending_), count);
  }
  // Sets the centres of [X y] for the next fits.
  void set_centres(const double* centres, Index count);
  // Or where those go, a row for each fit.
  View vacant_centres(Index count) const {
    return records_.block(std::ssize(pending_), fields_.centre, count,
                          packed_.features + packed_.targets);
  }
  // Takes in the next fit, which the caller knows by `id`.
  void push(Index id, const PendingFit& pending);

  // Solves the rest, and returns the ids of all the doubtful fits, in order.
  std::vector<Index> finish();

 private:
  void solve();
  void forecast(const View& records);
  void write_record(Index slot);

  const FitSet& fits_;
  Workers& workers_;
  PackedSums packed_;
  FitFields fields_;
  LaneTolerances tolerances_;
  std::vector<double> stored_unit_, probe_mix_;
  KnownRelations relations_{};
  // The targets' centres follow the records, whose last fields are the features'.
  Matrix sums_, twice_decayed_, records_, notes_, probes_, next_rows_, work_;
  std::vector<PendingFit> pending_;
  std::vector<Index> ids_, doubtful_;
};

}  // namespace fast_ols
