// What the kernels for many small fits read and write. Each vector lane holds a different fit, so
// every matrix here has a row for each fit.
#pragma once

#include "kernels/view.hpp"

namespace fast_ols {

// The cross-products of Z = √w·[1, X - centre, y - centre], packed. Each column of Z has its
// products with the earlier columns of [1, X], and then its square.
struct PackedSums {
  Index features;
  Index targets;

  FAST_OLS_INLINE constexpr Index columns() const { return 1 + features + targets; }
  FAST_OLS_INLINE constexpr Index earlier(Index j) const {
    return j <= features ? j : 1 + features;
  }
  FAST_OLS_INLINE constexpr Index start(Index j) const {
    return earlier(j) * (earlier(j) + 1) / 2 + (j - earlier(j)) * (features + 2);
  }
  FAST_OLS_INLINE constexpr Index size() const { return start(columns()); }
};

// Where each result lies in a fit's record. Targets vary fastest. Pickles hold these records.
struct FitFields {
  Index coef, stderr_of_coef, intercept, stderr_of_intercept, residual_norm, r2;
  Index n_obs, rank, condition, holds_constant;
  Index level, centre;  // y = level + (x - centre)·coef, which keeps its digits on offset columns
  Index size;

  FAST_OLS_INLINE FitFields(Index p, Index k)
      : coef(0),
        stderr_of_coef(p * k),
        intercept(2 * p * k),
        stderr_of_intercept(intercept + k),
        residual_norm(intercept + 2 * k),
        r2(intercept + 3 * k),
        n_obs(intercept + 4 * k),
        rank(n_obs + 1),
        condition(n_obs + 2),
        holds_constant(n_obs + 3),
        level(n_obs + 4),
        centre(level + k),
        size(centre + p) {}
};

// When a lane's fit can be trusted. The core's tolerances.hpp files give the values.
struct LaneTolerances {
  double noise;              // of the sums, relative to their squares
  double rss_noise;          // the same, as it enters rss
  double coefficients;       // allowed error
  double variances;          // allowed relative error of rss and of the variances
  double rss_floor;          // allowed error of rss, relative to yᵀy
  double resolution;         // the finest residual that any sums show
  double margin;             // on the bounds that rule out a dependence
  double sure_share;         // of the rank rule's allowance, below which a dependence is sure
  double step_cost;          // what the step to the least norm may move the fit by, relative to y
  double smallest, largest;  // sums of squares in range
  bool zeros_are_exact;      // no product has underflowed
};

// The columns of SmallFits::notes.
struct LaneNotes {
  // Given. The last two are for decay: see PendingFit.
  static constexpr Index kRows = 0, kRidge = 1, kWeightScale = 2, kMass = 3;
  // Written. kSound is 1 where the record keeps every promise, else 0.
  static constexpr Index kSound = 4, kFreedom = 5, kTotalFreedom = 6, kInterceptDetermined = 7;
  static constexpr Index kCount = 8;
};

// Dependences that were found beforehand: feature = constant + Σ slopes·earlier features.
struct KnownRelations {
  const Index* of_feature;  // each feature's column of `slopes`, or -1. Null if none are known.
  View slopes;              // a row for each feature
  const double* misfits;    // of each: no row of any fit is further than this from it
};

struct SmallFits {
  PackedSums packed;
  View sums;           // padded to kRowMultiple rows, as are the rest
  View twice_decayed;  // the same sums with the decay squared, or null without decay
  View notes;
  // n_obs and the centres are given, with those of the targets after the last field. The rest is
  // written.
  View records;
  // Written unless null, as core/many/probe.hpp describes. A constant column other than zero then
  // leaves the intercept undetermined.
  View probes;
  const double* probe_mix;  // of each feature
  KnownRelations relations;
  bool intercept;
  bool least_norm;
  const double* stored_unit;  // of each feature
  LaneTolerances tolerances;
  double* work;  // aligned, of `work_size` entries

  static constexpr Index kVectorsPerColumn = 18;
  FAST_OLS_INLINE static Index work_size(PackedSums packed) {
    return kRowMultiple * (2 * packed.size() + kVectorsPerColumn * packed.columns());
  }
};

// One group's float64 sums while rows arrive in any order, for Z of a few columns. Column j's
// products with those up to j lie at start(j), in whole quads. The centre follows them.
struct GroupSums {
  static constexpr Index kMostColumns = 16, kMostTerms = 128;
  // Beside the sum of the weights: the rows that had weight, and the rows since the last flush.
  static constexpr Index kRows = 1, kTerms = 2;
  Index columns;

  FAST_OLS_INLINE constexpr Index start(Index j) const { return 4 * (j / 4 + 1) * (j - j / 4 * 2); }
  FAST_OLS_INLINE constexpr Index centre() const { return start(columns); }
  FAST_OLS_INLINE constexpr Index size() const { return (centre() + columns + 7) / 8 * 8; }
};

// A group's centre is its first row that has weight.
struct ScatteredRows {
  static constexpr Index kLookahead = 8;
  struct Entry {
    std::int32_t row, group;
  };
  View panel;            // [√w, X, y]
  const Entry* entries;  // `count` to add, and kLookahead more whose sums are only fetched
  Index count;
  double* sums;       // GroupSums, one after another
  Upcoming upcoming;  // in pieces of kPieceBytes
};

// Consecutive groups of one target, each centred on its first row.
struct ShortGroups {
  static constexpr Index kMostFeatures = 5;
  View panel;           // [√w, X, y], with a vector of spare rows
  const Index* starts;  // of each group and of the next, counted from anywhere
  View sums, centres;   // written: a row for each group, with its packed sums
  Index* rows;          // written: how many have weight
  Upcoming upcoming;    // in pieces of kPieceBytes
};

// out(i, ·) = total + the packed products of the panel's rows up to i, or from i on. `total` is
// extended and laid out as Sums::products, and then takes in the whole panel.
struct RunningSums {
  PackedSums packed;
  View panel;
  View total;
  View out;  // Backward, it also gets the row after the panel's last.
  bool backward;
};

}  // namespace fast_ols
