#include "core/inference/scores.hpp"

#include "core/inference/predict.hpp"
#include "core/support/tolerances.hpp"

namespace fast_ols {
namespace {

constexpr Index kHeight = 96;
// A row with less room than this under a leverage of 1, times κ², is fitted exactly. Its residual
// says nothing. Fits that need leverages are summed in extended precision.
constexpr double kNoRoom = 1000 * kExtendedNoise;
// With less room than this, 1 - leverage and the residual both cancel too much for float64.
constexpr double kLeastFloat64Room = 1e-3;

// 1 - leverage for the rows of a panel.
void find_room(const View& unit, const double* copies, double* room) {
  std::fill_n(room, unit.rows, 0.0);
  for (Index j = 0; j < unit.columns; ++j) {
    for (Index i = 0; i < unit.rows; ++i) room[i] += square(unit(i, j));
  }
  for (Index i = 0; i < unit.rows; ++i) room[i] = 1 - (copies[i] > 0 ? room[i] / copies[i] : 0);
  for (Index i = 0; unit.lo && i < unit.rows; ++i) {
    if (room[i] > 0.5) continue;
    Extended leverage{};
    for (Index j = 0; j < unit.columns; ++j) leverage = leverage + unit.get(i, j) * unit.get(i, j);
    room[i] = (extended(1) - leverage / extended(copies[i])).hi;
  }
}

}  // namespace

Scores::Scores(const Table& table, const Solution& solution, const Basis& basis,
               const Scoring& scoring, Index slab_cells)
    : table_(table),
      solution_(solution),
      basis_(basis),
      scoring_(scoring),
      slab_(round_up(
                std::min(table.rows(), std::max<Index>(1024, slab_cells / (basis.size() + 1))) + 1,
                kHeight),
            (scoring.in_basis ? basis.size() : 1 + table.features()) + 1, Digits::float64) {}

View Scores::compute(Rows rows, Index target, int halves, Workers& workers) {
  const Index size = slab_.columns - 1;
  if (target == 0 && scoring_.missing == Missing::drop && table_.targets() > 1) {
    lacking_ = lacking_a_target(table_, rows, workers);
  }
  const Index step = kHeight * std::clamp<Index>(256 / (size + 1), 1, 32);
  workers.for_ranges(rows.count, step, [&](Index first, Index count) {
    Digits digits = solution_.row_digits();
    for (Index i = first; i < first + count;) {
      Panel panel(table_, solution_.scaling, {target, 1}, kHeight, digits, scoring_.missing);
      const Matrix work(kHeight, size + 1, digits);
      for (; i < first + count; i += kHeight) {
        panel.read(rows.part(i, kHeight), {lacking_.empty() ? nullptr : &lacking_[i]});
        const View out = slab_.row_range(i, panel.values().rows);
        const View unit = (scoring_.in_basis ? work : panel.values()).block(0, 0, out.rows, size);
        const View residuals = work.block(0, size, out.rows, 1);
        const Rows next = table_.all_rows().part(rows.begin + i + kHeight, kHeight);
        Upcoming upcoming = panel.upcoming(next, kHeight * sizeof(double));
        if (scoring_.in_basis) basis_.transform(panel, unit, std::exchange(upcoming, {}));
        evaluate(panel, solution_, {target, 1}, residuals);
        if (!finish_panel(panel, unit, residuals, halves, out, upcoming)) break;
      }
      digits = Digits::extended;
    }
  });
  return slab_.block(0, 0, rows.count, size);
}

bool Scores::finish_panel(const Panel& panel, const View& unit, const View& residuals, int halves,
                          const View& out, Upcoming upcoming) const {
  const double* roots = panel.values().hi;
  double* copies = out.column(unit.columns);
  double factor[kHeight];
  const PowerOfTwo to_own_units(solution_.scaling.weight_exponent);
  for (Index i = 0; i < out.rows; ++i) {
    copies[i] = scoring_.frequency ? to_own_units(square(roots[i])) : roots[i] > 0 ? 1.0 : 0.0;
    factor[i] = residuals(i);
  }
  for (Index i = 0; scoring_.frequency && halves && i < out.rows; ++i) {
    if (copies[i] > 0) factor[i] /= halves == 1 ? std::sqrt(copies[i]) : copies[i];
  }
  if (scoring_.leverage_power) {
    double room[kHeight];
    find_room(unit, copies, room);
    if (!unit.lo && *std::min_element(room, room + out.rows) < kLeastFloat64Room) return false;
    for (Index i = 0; i < out.rows; ++i) {
      factor[i] = room[i] < kNoRoom * std::max(1.0, solution_.inverse_norm)
                      ? 0
                      : factor[i] / (scoring_.leverage_power == 1 ? std::sqrt(room[i]) : room[i]);
    }
  }
  for (Index j = 0; j < unit.columns; ++j) {
    fetch_share(upcoming, kHeight * sizeof(double), j, j + 1, unit.columns);
    double* to = out.column(j);
    const double* from = unit.column(j);
    for (Index i = 0; i < out.rows; ++i) to[i] = from[i] * factor[i];
  }
  return true;
}

}  // namespace fast_ols
