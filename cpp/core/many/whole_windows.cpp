#include "core/many/whole_windows.hpp"

#include "core/inference/predict.hpp"
#include "core/many/decay.hpp"
#include "core/penalties/fit.hpp"
#include "core/solve/judge.hpp"

namespace fast_ols {
namespace {

// Long windows share the moments of their common rows: each half of a run extends them to the rows
// that its own windows have in common, and so on.
class WindowMoments {
 public:
  // With a guess, its residuals stand in for the targets.
  WindowMoments(const Table& table, const Windows& windows, const Run& run, const Solution* guess,
                Workers& workers)
      : table_(table), windows_(windows), run_(run), guess_(guess), workers_(workers) {}

  struct Sums {
    Moments moments;
    Moments twice_decayed;  // only under decay, and without a guess
  };

  // visit(window, its Sums)
  template <class Visit>
  void for_each(const Visit& visit) const {
    descend(run_.windows, sums_of(run_.pivot, run_.pivot + 1), run_.pivot, run_.pivot + 1, visit);
  }

 private:
  // `held` covers [begin, end), which lies within every one of the windows.
  template <class Visit>
  void descend(std::span<const Window> some, Sums held, Index begin, Index end,
               const Visit& visit) const {
    const Index first = some.back().first, past = some.front().last + 1;
    held = with_rows(with_rows(std::move(held), first, begin), end, past);
    if (some.size() == 1) return visit(some.front(), held);
    descend(some.first(some.size() / 2), held, first, past, visit);
    descend(some.subspan(some.size() / 2), std::move(held), first, past, visit);
  }

  bool is_derived() const { return windows_.decays() || guess_; }

  bool needs_freedom() const { return windows_.decays() && !guess_; }

  Sums with_rows(Sums held, Index begin, Index end) const {
    const Index step = is_derived() ? kMaxPanelRows : end - begin;
    for (Index at = begin; at < end; at += step) {
      const Sums more = sums_of(at, std::min(end, at + step));
      held.moments = merge(held.moments, more.moments);
      if (needs_freedom()) held.twice_decayed = merge(held.twice_decayed, more.twice_decayed);
    }
    return held;
  }

  Sums sums_of(Index begin, Index end) const {
    const Rows rows = windows_.rows(begin, end);
    const Reading reading{windows_.missing(), Effort::extended};
    if (!is_derived()) return {accumulate(table_, rows, reading, workers_), {}};

    const Index p = table_.features(), columns = table_.columns();
    const Matrix cells(rows.count, columns + 1, Digits::float64);
    const View targets = cells.column_range(p, columns - p),
               weights = cells.column_range(columns, 1);
    std::fill_n(weights.hi, rows.count, 1.0);
    table_.read(rows, 0, cells.column_range(0, columns + table_.weighted()));
    Table derived;
    derived.add_matrix(Table::Role::feature, cells.column_range(0, p));
    derived.add_matrix(Table::Role::target, targets);
    if (guess_) {
      const Matrix residuals(rows.count, targets.columns, Digits::float64);
      predict(derived, *guess_, Missing::drop, residuals, workers_);
      for (Index i = 0; i < rows.count; ++i) {
        for (Index t = 0; weights(i) > 0 && t < targets.columns; ++t)
          targets(i, t) = residuals(i, t);
      }
    }
    derived.add_matrix(Table::Role::weight, weights);
    int weight_exponent = 0;
    const auto with_more_decay = [&] {
      if (windows_.decays()) weight_exponent += apply_decay(weights, begin);
      Moments moments = accumulate(derived, derived.all_rows(), reading, workers_);
      for (Index j = 0; j < columns; ++j) moments.stored_unit[j] = table_.stored_unit(j);
      moments.scaling.weight_exponent += weight_exponent;
      return moments;
    };
    return {with_more_decay(), needs_freedom() ? with_more_decay() : Moments{}};
  }

  // Returns the even power of two that it took out of extreme weights, to keep them in range.
  int apply_decay(const View& weights, Index begin) const {
    double heaviest = 0;
    for (Index i = 0; i < weights.rows; ++i) heaviest = std::max(heaviest, weights(i));
    const bool extreme = heaviest < kSmallestSquare || heaviest > kLargestSquare;
    const int exponent = extreme ? exponent_of(heaviest) & ~1 : 0;
    for (Index i = 0; i < weights.rows; ++i) {
      weights(i) = times_two_to(weights(i), -exponent) * windows_.decay(begin + i, run_.split());
    }
    return exponent;
  }

  const Table& table_;
  const Windows& windows_;
  Run run_;
  const Solution* guess_;
  Workers& workers_;
};

}  // namespace

void fit_whole_windows(const FitSet& fits, const Windows& windows, const Run& run,
                       Workers& workers) {
  // Up to this size, summing a window afresh costs less than the merges.
  constexpr Index kShortCells = 4096;
  const Table& table = fits.table;
  const auto is_short = [&](const Window& window) {
    return (window.last - window.first) * table.columns() <= kShortCells;
  };
  if (!windows.decays() && std::all_of(run.windows.begin(), run.windows.end(), is_short)) {
    for (const Window& window : run.windows) {
      const Rows rows = windows.rows(window.first, window.last + 1);
      const Reading reading{windows.missing(), Effort::extended};
      write_solution(fits, windows.pending(window, run), fit_rows(fits, rows, reading, workers),
                     workers);
    }
    return;
  }

  std::vector<Window> close_fits;
  Solution guess;
  const std::vector<double> no_exposure(table.columns());  // Only the centred squares are known.
  WindowMoments(table, windows, run, nullptr, workers)
      .for_each([&](const Window& window, const WindowMoments::Sums& sums) {
        const PendingFit pending = windows.pending(window, run);
        Model model = fits.model;
        model.ridge /= pending.weight_scale;
        model.lasso /= pending.weight_scale;
        const auto write = [&](const Solution& solution) {
          write_solution(fits, pending, solution, workers);
          if (windows.decays())
            write_freedoms(fits, pending, solution, sums.twice_decayed, workers);
        };
        if (model.selects()) return write(solve_any(sums.moments, model, workers));
        Solver solver(sums.moments, model, workers);
        const bool sound =
            model.ridge > 0 || extended_rss_is_sound(solver, no_exposure, kExtendedRssFloor);
        Solution solution =
            std::move(solver).finish(noise_of(Precision::extended, table.features()), workers);
        write(solution);
        if (sound) return;
        close_fits.push_back(window);
        guess = std::move(solution);
      });
  if (close_fits.empty()) return;
  // Overlapping windows that fit closely have nearly the same slopes, so one guess serves them all.
  guess.inverse_norm = std::numeric_limits<double>::infinity();  // Its residuals need every digit.
  const Run again{close_fits, run.pivot};
  WindowMoments(table, windows, again, &guess, workers)
      .for_each([&](const Window& window, const WindowMoments::Sums& sums) {
        rewrite_errors(fits, windows.pending(window, again),
                       solve(sums.moments, fits.model, workers), workers);
      });
}

}  // namespace fast_ols
