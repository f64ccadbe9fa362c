#include "core/many/fit_queue.hpp"

#include <cfenv>

#include "core/many/decay.hpp"
#include "core/many/probe.hpp"
#include "core/solve/judge.hpp"

namespace fast_ols {
namespace {

LaneTolerances lane_tolerances(Digits digits, const Table& table, Index terms) {
  const Index features = table.features();
  double coarsest_unit = 0;
  for (Index j = 0; j < features; ++j)
    coarsest_unit = std::max(coarsest_unit, table.stored_unit(j));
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
          .sure_share = kSureShare,
          .step_cost = kSureShare * std::sqrt(coarsest_unit),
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
      tolerances_(lane_tolerances(digits, fits.table, terms)),
      probe_mix_(probe_mix(fits.categories ? packed_.features : 0)),
      sums_(slots(packed_.size(), digits)),
      twice_decayed_(fits.freedoms ? slots(packed_.size(), digits) : Matrix()),
      records_(slots(fields_.size + packed_.targets)),
      notes_(slots(LaneNotes::kCount)),
      probes_(fits.categories ? slots(1 + packed_.features) : Matrix()),
      next_rows_(slots(fits.forecasts ? packed_.features : 0)),
      work_(SmallFits::work_size(packed_), 1, Digits::float64) {
  for (Index j = 0; j < packed_.features; ++j) stored_unit_.push_back(fits.table.stored_unit(j));
}

void FitQueue::start(KnownRelations relations) {
  relations_ = relations;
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
  const Index count = std::ssize(pending_);
  const double ridge = fits_.model.ridge;
  for (Index i = 0; i < count; ++i) {
    const PendingFit& pending = pending_[i];
    notes_(i, LaneNotes::kRows) = static_cast<double>(pending.rows);
    notes_(i, LaneNotes::kRidge) = ridge ? ridge / pending.weight_scale : 0;
    notes_(i, LaneNotes::kWeightScale) = pending.weight_scale;
    notes_(i, LaneNotes::kMass) = pending.mass;
    records_(i, fields_.n_obs) =
        fits_.frequency ? tidy_count(sums_(i, 0)) : static_cast<double>(pending.n_obs);
  }
  // A square of exactly zero means a constant column, unless small squares have vanished.
  tolerances_.zeros_are_exact &= !std::fetestexcept(FE_UNDERFLOW);
  kernels().solve_small({.packed = packed_,
                         .sums = sums_.row_range(0, round_up(count, kRowMultiple)),
                         .twice_decayed = twice_decayed_,
                         .notes = notes_,
                         .records = records_,
                         .probes = probes_,
                         .probe_mix = probe_mix_.data(),
                         .relations = relations_,
                         .intercept = fits_.model.intercept,
                         .least_norm = fits_.model.collinear == Collinear::min_norm,
                         .stored_unit = stored_unit_.data(),
                         .tolerances = tolerances_,
                         .work = work_.hi});
  if (fits_.forecasts) forecast(records_.row_range(0, count));
  // Idle lanes hold other tasks' sums, which must have no say in what comes next.
  if (std::fetestexcept(FE_UNDERFLOW)) std::feclearexcept(FE_UNDERFLOW);

  for (Index i = 0; i < count; ++i) {
    const PendingFit& pending = pending_[i];
    const double n_obs = records_(i, fields_.n_obs);
    const bool is_sound = notes_(i, LaneNotes::kSound);
    if (n_obs < fits_.least_obs(pending) ||
        (is_sound && fits_.has_decayed_away(pending, records_(i, fields_.rank)))) {
      write_blank(fits_, pending, n_obs);
    } else if (is_sound) {
      write_record(i);
    } else {
      doubtful_.push_back(ids_[i]);
    }
  }
  pending_.clear();
  ids_.clear();
}

void FitQueue::write_record(Index slot) {
  const PendingFit& pending = pending_[slot];
  const View from = records_.row_range(slot, 1);
  const Index size = fits_.record_size();
  double* record = fits_.records + pending.record * size;
  for (Index field = 0; field < size; ++field) record[field] = from(0, field);
  fits_.note_findings(pending, from(0, fields_.rank), from(0, fields_.condition));
  if (fits_.freedoms) {
    for (Index t = 0; t < packed_.targets; ++t) {
      record[fields_.residual_norm + t] *= std::sqrt(pending.weight_scale);
    }
    write_freedoms(fits_, pending, notes_(slot, LaneNotes::kFreedom),
                   notes_(slot, LaneNotes::kTotalFreedom));
  }
  if (fits_.categories) {
    hide_undetermined(fits_, pending.record, probes_.row_range(slot, 1),
                      notes_(slot, LaneNotes::kInterceptDetermined));
  }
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
  for (Index i = 0; fits_.categories && i < x.rows; ++i) {
    if (pending_[i].next < 0) continue;
    ProbeReading reading(probes_(i, 0));
    for (Index j = 0; j < p; ++j) {
      reading.add(probes_(i, 1 + j), x(i, j), records(i, fields_.centre + j), stored_unit_[j]);
    }
    if (!reading.is_determined()) std::fill_n(fits_.forecasts + pending_[i].next * k, k, kNan);
  }
}

}  // namespace fast_ols
