#include "core/fit_queue.hpp"

#include <cfenv>

#include "core/judge.hpp"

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

FitQueue::FitQueue(const Family& family, Digits digits, Workers& workers, Index terms)
    : family_(family),
      workers_(workers),
      packed_{family.table.features(), family.table.targets()},
      fields_(family.fields()),
      tolerances_(lane_tolerances(digits, packed_.features, terms)),
      sums_(slots(packed_.size(), digits)),
      records_(slots(fields_.size + packed_.targets)),
      notes_(slots(kNotes)),
      next_rows_(slots(family.forecasts ? packed_.features : 0)),
      work_(SmallFits::work_size(packed_), 1, Digits::float64) {
  for (Index j = 0; j < packed_.features; ++j) stored_unit_.push_back(family.table.stored_unit(j));
}

void FitQueue::start() {
  std::feclearexcept(FE_UNDERFLOW);
  tolerances_.zeros_are_exact = true;
}

void FitQueue::set_centres(const double* centres, Index count) {
  const View to = vacant_centres(count);
  for (Index j = 0; j < to.columns; ++j) std::fill_n(to.column(j), count, centres[j]);
}

void FitQueue::push(Index id, const Ticket& ticket) {
  ids_.push_back(id);
  tickets_.push_back(ticket);
  if (room() == 0) solve();
}

std::vector<Index> FitQueue::finish() {
  if (!tickets_.empty()) solve();
  return std::exchange(doubtful_, {});
}

void FitQueue::solve() {
  workers_.checkpoint();
  const Index count = std::ssize(tickets_), size = family_.record_size();
  const double ridge = family_.model.ridge;
  for (Index i = 0; i < count; ++i) {
    notes_(i, kRows) = static_cast<double>(tickets_[i].rows);
    notes_(i, kRidge) = ridge ? ridge / tickets_[i].weight_scale : 0;
    records_(i, fields_.n_obs) =
        family_.frequency ? tidy_count(sums_(i, 0)) : static_cast<double>(tickets_[i].n_obs);
  }
  // A square of exactly zero means a constant column, unless small squares have vanished.
  tolerances_.zeros_are_exact &= !std::fetestexcept(FE_UNDERFLOW);
  kernels().solve_small({.packed = packed_,
                         .sums = sums_.row_range(0, round_up(count, kRowMultiple)),
                         .rows = notes_.column(kRows),
                         .ridge = notes_.column(kRidge),
                         .records = records_,
                         .sound = notes_.column(kSound),
                         .intercept = family_.model.intercept,
                         .stored_unit = stored_unit_.data(),
                         .tolerances = tolerances_,
                         .work = work_.hi});
  if (family_.forecasts) forecast(records_.row_range(0, count));
  // Idle lanes hold other tasks' sums, which must have no say in what comes next.
  if (std::fetestexcept(FE_UNDERFLOW)) std::feclearexcept(FE_UNDERFLOW);

  const View records = records_;
  for (Index i = 0; i < count; ++i) {
    const Ticket& ticket = tickets_[i];
    if (records(i, fields_.n_obs) < family_.least_obs()) {
      write_blank(family_, ticket, records(i, fields_.n_obs));
    } else if (notes_(i, kSound)) {
      family_.notice(records(i, fields_.rank) < family_.parameters() ||
                     records(i, fields_.condition) > kWarnedCondition);
      double* record = family_.records + ticket.record * size;
      for (Index field = 0; field < size; ++field) record[field] = records(i, field);
      for (Index t = 0; ticket.weight_scale != 1 && t < packed_.targets; ++t) {
        record[fields_.residual_norm + t] *= std::sqrt(ticket.weight_scale);
      }
    } else {
      doubtful_.push_back(ids_[i]);
    }
  }
  tickets_.clear();
  ids_.clear();
}

// A doubtful fit's forecast is written again with its record.
void FitQueue::forecast(const View& records) {
  const Index p = packed_.features, k = packed_.targets;
  Index order[kSlots];
  for (Index i = 0; i < records.rows; ++i) order[i] = std::max<Index>(tickets_[i].next, 0);
  const View x = next_rows_.row_range(0, records.rows);
  family_.table.read({0, records.rows, order}, 0, x);
  for (Index t = 0; t < k; ++t) {
    double rise[kSlots] = {};
    for (Index j = 0; j < p; ++j) {
      const double* centre = records.column(fields_.centre + j);
      const double* slope = records.column(fields_.coef + j * k + t);
      for (Index i = 0; i < x.rows; ++i) rise[i] += (x(i, j) - centre[i]) * slope[i];
    }
    for (Index i = 0; i < x.rows; ++i) {
      const Index next = tickets_[i].next;
      if (next >= 0) family_.forecasts[next * k + t] = records(i, fields_.level + t) + rise[i];
    }
  }
}

}  // namespace fast_ols
