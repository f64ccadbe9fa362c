#include "core/many/prediction.hpp"

#include "core/data/sparse_columns.hpp"
#include "core/inference/predict.hpp"
#include "core/many/probe.hpp"
#include "kernels/lane_jobs.hpp"

namespace fast_ols {
namespace {

// A row costs its dense features, and the entries of its sparse ones. What the zeros of those add,
// through their centres, is summed once for each fit.
class Predictor {
 public:
  Predictor(const Table& table, const FittedGroups& fits, Index targets, Workers& workers)
      : table_(table), fits_(fits), p_(table.features()), k_(targets), fields_(p_, k_) {
    if (table.rows() >= fits.records.columns) runs_ = table.sparse_features();
    Index next = 0;
    for (const auto& [first, columns] : runs_) {
      for (; next < first; ++next) dense_.push_back(next);
      next += columns->columns();
    }
    for (; next < p_; ++next) dense_.push_back(next);
    for (Index j = 0; j < p_; ++j) stored_unit_.push_back(table.stored_unit(j));
    dense_table_ = runs_.empty() ? table : table.with_features(dense_);
    if (!runs_.empty()) sum_zeros(workers);
  }

  Index cells_in_a_row() const { return std::ssize(dense_) + std::ssize(runs_) + k_; }

  // Returns whether every value was finite.
  bool predict(Rows rows, const std::int32_t* places, const View& out) const {
    const Index height = std::min(panel_rows_for(dense_table_.columns()), kMaxPanelRows);
    const Matrix storage(height, dense_table_.columns(), Digits::float64);
    std::vector<Entries> entries(runs_.size());
    bool all_finite = true;
    for (Index done = 0; done < rows.count; done += height) {
      const Rows some = rows.part(done, height);
      const View cells = storage.row_range(0, some.count);
      dense_table_.read(some, 0, cells);
      all_finite &= is_finite(cells);
      for (Index r = 0; r < std::ssize(runs_); ++r) {
        runs_[r].second->list(some, entries[r]);
        all_finite &=
            is_finite({entries[r].values.data(), nullptr, std::ssize(entries[r].values), 1, 0});
      }
      predict_panel(places + some.begin, cells, entries, out.row_range(some.begin, some.count));
    }
    return all_finite;
  }

 private:
  const double* centres(Index fit) const { return fits_.records.column(fit) + fields_.centre; }
  const double* slopes(Index fit) const {
    return fits_.predictors.hi ? fits_.predictors.column(fit)
                               : fits_.records.column(fit) + fields_.coef;
  }
  const double* probe(Index fit) const { return slopes(fit) + p_ * k_; }

  void sum_zeros(Workers& workers) {
    of_zeros_ = Matrix::zeros(k_ + 1, fits_.records.columns, Digits::float64);
    workers.for_ranges(of_zeros_.columns, 1024, [&](Index begin, Index count) {
      for (Index fit = begin; fit < begin + count; ++fit) {
        for (const auto& [first, columns] : runs_) {
          for (Index j = first; j < first + columns->columns(); ++j) {
            const double centre = centres(fit)[j];
            for (Index t = 0; t < k_; ++t) of_zeros_(t, fit) -= centre * slopes(fit)[j * k_ + t];
            if (fits_.predictors.hi) of_zeros_(k_, fit) -= centre * probe(fit)[1 + j];
          }
        }
      }
    });
  }

  // visit(row, feature, its value, the centre that is still to be taken from that)
  template <class Visit>
  void for_cells(const Index* fit, const View& cells, const std::vector<Entries>& entries,
                 const Visit& visit) const {
    const double* all_centres = centres(0);
    const Index step = fits_.records.stride;
    for (Index c = 0; c < std::ssize(dense_); ++c) {
      const Index j = dense_[c];
      const double* x = cells.column(c);
      for (Index i = 0; i < cells.rows; ++i) visit(i, j, x[i], all_centres[fit[i] * step + j]);
    }
    for (Index r = 0; r < std::ssize(runs_); ++r) {
      const Index first = runs_[r].first, last = runs_[r].second->slots() - 1;
      const SparseColumns& columns = *runs_[r].second;
      const Entries& own = entries[r];
      if (columns.contrasts().empty() && last >= 0) {
        // An entry in the sink is a zero, which needs no branch.
        own.for_each([&](Index i, Index at) {
          const Index slot = own.slots[at];
          visit(i, first + std::min(slot, last), own.value(at) * (slot <= last), 0.0);
        });
        continue;
      }
      own.for_each([&](Index i, Index at) {
        // Contrasts may give a missing value's slot no share in any column.
        if (std::isnan(own.value(at)) && columns.columns()) visit(i, first, kNan, 0.0);
        columns.for_columns_of(own.slots[at], [&](Index column, double factor) {
          visit(i, first + column, factor * own.value(at), 0.0);
        });
      });
    }
  }

  void predict_panel(const std::int32_t* places, const View& cells,
                     const std::vector<Entries>& entries, const View& out) const {
    const Index count = cells.rows, k = k_;
    const Index step = fits_.predictors.hi ? fits_.predictors.stride : fits_.records.stride;
    Index fit[kMaxPanelRows];
    for (Index i = 0; i < count; ++i) fit[i] = std::max(places[i], 0);
    for (Index t = 0; t < k; ++t) {
      double rise[kMaxPanelRows];
      for (Index i = 0; i < count; ++i) rise[i] = runs_.empty() ? 0 : of_zeros_(t, fit[i]);
      const double* all_slopes = slopes(0) + t;
      for_cells(fit, cells, entries, [&](Index i, Index j, double x, double centre) {
        rise[i] += (x - centre) * all_slopes[fit[i] * step + j * k];
      });
      const View levels = fits_.records.row_range(fields_.level + t, 1);
      const double* y = table_.targets() ? cells.column(std::ssize(dense_) + t) : nullptr;
      double* values = out.column(t);
      for (Index i = 0; i < count; ++i) {
        const double level = levels(0, fit[i]);
        values[i] = places[i] < 0 ? kNan : y ? (y[i] - level) - rise[i] : level + rise[i];
      }
    }
    if (fits_.predictors.hi && has_probes(fit, count)) hide_undetermined(fit, cells, entries, out);
  }

  // Whether any of these fits leaves a slope undetermined.
  bool has_probes(const Index* fit, Index count) const {
    for (Index i = 0, changes = 0; i < count; ++i) {
      if (i > 0 && fit[i] == fit[i - 1]) continue;
      // Among mixed rows, looking would cost more than it saves.
      if (++changes * p_ > count) return true;
      const double* factors = probe(fit[i]) + 1;
      if (std::any_of(factors, factors + p_, [](double factor) { return factor != 0; }))
        return true;
    }
    return false;
  }

  void hide_undetermined(const Index* fit, const View& cells, const std::vector<Entries>& entries,
                         const View& out) const {
    const double *probes = probe(0), *units = stored_unit_.data();
    const Index step = fits_.predictors.stride;
    std::vector<ProbeReading> readings;
    readings.reserve(cells.rows);
    for (Index i = 0; i < cells.rows; ++i) {
      readings.emplace_back(probes[fit[i] * step] - (runs_.empty() ? 0 : of_zeros_(k_, fit[i])));
    }
    for_cells(fit, cells, entries, [&](Index i, Index j, double x, double centre) {
      readings[i].add(probes[fit[i] * step + 1 + j], x, centre, units[j]);
    });
    for (Index i = 0; i < cells.rows; ++i) {
      for (Index t = 0; t < k_ && !readings[i].is_determined(); ++t) out(i, t) = kNan;
    }
  }

  const Table& table_;
  const FittedGroups& fits_;
  const Index p_, k_;
  const FitFields fields_;
  std::vector<std::pair<Index, const SparseColumns*>> runs_;
  std::vector<Index> dense_;
  std::vector<double> stored_unit_;
  Table dense_table_;  // the dense features, and the targets
  Matrix of_zeros_;    // for each fit: a sum for each target, and one for the probe
};

}  // namespace

void predict_each(const Table& table, const FittedGroups& fits, const std::int32_t* places,
                  Missing missing, const View& out, Workers& workers) {
  constexpr Index kTaskCells = 1 << 17;
  const Predictor predictor(table, fits, out.columns, workers);
  std::atomic<bool> all_finite = true;
  const Index step = round_up(count_steps(kTaskCells, predictor.cells_in_a_row()), kMaxPanelRows);
  workers.for_ranges(table.rows(), step, [&](Index first, Index count) {
    if (!predictor.predict({first, count}, places, out)) all_finite = false;
  });
  if (!all_finite) check_values(table, table.all_rows(), missing, workers);
}

}  // namespace fast_ols
