#include "core/many/fit_queue.hpp"

#include <cfenv>

#include "core/solve/judge.hpp"

namespace fast_ols {
namespace {

enum Note : Index { kRows, kRidge, kSound, kNotes };

LaneTolerances lane_tolerances(Digits digits, Index features, Index terms) {
  const bool exact = digits == Digits::extended;
  // The lanes also solve in the precision of their sums, which about doubles the noise.
  const double noise = 2 * std::max(noise_of(precision_of(digits), features),
                                    kRoundoffsPerTerm * static_cast<double>(terms) * kRoundoff);
  return {.noise = noise,
          .rss_noise = exact ? kExtendedNoise : noise,
          .coefficients = kCoefficientTolerance,
          .variances = kRssTolerance,
          .rss_floor = exact ? kExtendedRssFloor : square(kRoundoff),
          .resolution = kExtendedResolution,
          .margin = kIndependenceMargin,
          .smallest = kSmallestSquare,
          .largest = kLargestSquare,
          .zeros_are_exact = true};
}

Matrix slots(Index columns, Digits digits = Digits::float64) {
  return Matrix::zeros(FitQueue::kSlots + kRowMultiple, columns, digits);
}

}  // namespace

FitQueue::FitQueue(const FitSet& fits, Digits digits, Workers& workers, Index terms)
    : fits_(fits),
      workers_(workers),
      packed_{fits.table.features(), fits.table.targets()},
      fields_(fits.fields()),
      tolerances_(lane_tolerances(digits, packed_.features, terms)),
      sums_(slots(packed_.size(), digits)),
      records_(slots(fields_.size + packed_.targets)),
      notes_(slots(kNotes)),
      next_rows_(slots(fits.forecasts ? packed_.features : 0)),
      work_(SmallFits::work_size(packed_), 1, Digits::float64) {
  for (Index j = 0; j < packed_.features; ++j) stored_unit_.push_back(fits.table.stored_unit(j));
}

void FitQueue::start() {
  std::feclearexcept(FE_UNDERFLOW);
  tolerances_.zeros_are_exact = true;
}

void FitQueue::set_centres(const double* centres, Index count) {
  const View to = vacant_centres(count);
  for (Index j = 0; j < to.columns; ++j) std::fill_n(to.column(j), count, centres[j]);
}

void FitQueue::push(Index id, const PendingFit& pending) {
  ids_.push_back(id);
  pending_.push_back(pending);
  if (room() == 0) solve();
}

std::vector<Index> FitQueue::finish() {
  if (!pending_.empty()) solve();
  return std::exchange(doubtful_, {});
}

void FitQueue::solve() {
  workers_.checkpoint();
  const Index count = std::ssize(pending_), size = fits_.record_size();
  const double ridge = fits_.model.ridge;
  for (Index i = 0; i < count; ++i) {
    notes_(i, kRows) = static_cast<double>(pending_[i].rows);
    notes_(i, kRidge) = ridge ? ridge / pending_[i].weight_scale : 0;
    records_(i, fields_.n_obs) =
        fits_.frequency ? tidy_count(sums_(i, 0)) : static_cast<double>(pending_[i].n_obs);
  }
  // A square of exactly zero means a constant column, unless small squares have vanished.
  tolerances_.zeros_are_exact &= !std::fetestexcept(FE_UNDERFLOW);
  kernels().solve_small({.packed = packed_,
                         .sums = sums_.row_range(0, round_up(count, kRowMultiple)),
                         .rows = notes_.column(kRows),
                         .ridge = notes_.column(kRidge),
                         .records = records_,
                         .sound = notes_.column(kSound),
                         .intercept = fits_.model.intercept,
                         .stored_unit = stored_unit_.data(),
                         .tolerances = tolerances_,
                         .work = work_.hi});
  if (fits_.forecasts) forecast(records_.row_range(0, count));
  // Idle lanes hold other tasks' sums, which must have no say in what comes next.
  if (std::fetestexcept(FE_UNDERFLOW)) std::feclearexcept(FE_UNDERFLOW);

  const View records = records_;
  for (Index i = 0; i < count; ++i) {
    const PendingFit& pending = pending_[i];
    if (records(i, fields_.n_obs) < fits_.least_obs()) {
      write_blank(fits_, pending, records(i, fields_.n_obs));
    } else if (notes_(i, kSound)) {
      fits_.notice(records(i, fields_.rank) < fits_.parameters() ||
                   records(i, fields_.condition) > kWarnedCondition);
      double* record = fits_.records + pending.record * size;
      for (Index field = 0; field < size; ++field) record[field] = records(i, field);
      for (Index t = 0; pending.weight_scale != 1 && t < packed_.targets; ++t) {
        record[fields_.residual_norm + t] *= std::sqrt(pending.weight_scale);
      }
    } else {
      doubtful_.push_back(ids_[i]);
    }
  }
  pending_.clear();
  ids_.clear();
}

// A doubtful fit's forecast is written again with its record.
void FitQueue::forecast(const View& records) {
  const Index p = packed_.features, k = packed_.targets;
  Index order[kSlots];
  for (Index i = 0; i < records.rows; ++i) order[i] = std::max<Index>(pending_[i].next, 0);
  const View x = next_rows_.row_range(0, records.rows);
  fits_.table.read({0, records.rows, order}, 0, x);
  for (Index t = 0; t < k; ++t) {
    double rise[kSlots] = {};
    for (Index j = 0; j < p; ++j) {
      const double* centre = records.column(fields_.centre + j);
      const double* slope = records.column(fields_.coef + j * k + t);
      for (Index i = 0; i < x.rows; ++i) rise[i] += (x(i, j) - centre[i]) * slope[i];
    }
    for (Index i = 0; i < x.rows; ++i) {
      const Index next = pending_[i].next;
      if (next >= 0) fits_.forecasts[next * k + t] = records(i, fields_.level + t) + rise[i];
    }
  }
}

}  // namespace fast_ols
