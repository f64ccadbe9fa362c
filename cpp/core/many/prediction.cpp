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

  // Returns whether every value was finite.
  bool predict(Rows rows, const std::int32_t* places, const View& out) const {
    const Index height = panel_rows_for(dense_table_.columns());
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
      for (Index i = 0; i < some.count; ++i) {
        predict_row(places[some.begin + i], cells, entries, i, out.row_range(some.begin + i, 1));
      }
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

  // visit(feature, its value, the centre that is still to be taken from that)
  template <class Visit>
  void for_cells(Index fit, const View& cells, const std::vector<Entries>& entries, Index i,
                 const Visit& visit) const {
    const double* centre = centres(fit);
    for (Index c = 0; c < std::ssize(dense_); ++c) visit(dense_[c], cells(i, c), centre[dense_[c]]);
    for (Index r = 0; r < std::ssize(runs_); ++r) {
      const Index first = runs_[r].first;
      for (Index at = entries[r].begin(i); at < entries[r].end(i); ++at) {
        const double value = entries[r].value(at);
        // Contrasts may give a missing value's slot no share in any column.
        if (std::isnan(value)) visit(first, value, 0.0);
        runs_[r].second->for_columns_of(entries[r].slots[at], [&](Index column, double factor) {
          visit(first + column, factor * value, 0.0);
        });
      }
    }
  }

  void predict_row(Index fit, const View& cells, const std::vector<Entries>& entries, Index i,
                   const View& out) const {
    bool is_known = fit >= 0;
    if (is_known && fits_.predictors.hi) {
      const double* factors = probe(fit);
      ProbeReading reading(factors[0] - (runs_.empty() ? 0 : of_zeros_(k_, fit)));
      for_cells(fit, cells, entries, i, [&](Index j, double x, double centre) {
        reading.add(factors[1 + j], x, centre, stored_unit_[j]);
      });
      is_known = reading.is_determined();
    }
    for (Index t = 0; t < k_; ++t) {
      if (!is_known) {
        out(0, t) = kNan;
        continue;
      }
      const double* slope = slopes(fit) + t;
      double rise = runs_.empty() ? 0 : of_zeros_(t, fit);
      for_cells(fit, cells, entries, i,
                [&](Index j, double x, double centre) { rise += (x - centre) * slope[j * k_]; });
      const double level = fits_.records(fields_.level + t, fit);
      out(0, t) =
          table_.targets() ? (cells(i, std::ssize(dense_) + t) - level) - rise : level + rise;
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
  const Index step =
      round_up(count_steps(kTaskCells, table.features() + out.columns), kMaxPanelRows);
  workers.for_ranges(table.rows(), step, [&](Index first, Index count) {
    if (!predictor.predict({first, count}, places, out)) all_finite = false;
  });
  if (!all_finite) check_values(table, table.all_rows(), missing, workers);
}

}  // namespace fast_ols
