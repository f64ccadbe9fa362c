#include "core/penalties/wide.hpp"

#include <Eigen/Core>

#include "core/penalties/active_set.hpp"
#include "core/penalties/tolerances.hpp"

namespace fast_ols {
namespace {

constexpr Index kFewestCandidates = 48;
// After this many working sets for one penalty no column leaves, so that ties cannot cycle.
constexpr int kMostPrunings = 32;

using Vector = Eigen::Map<Eigen::VectorXd>;

class WorkingSet {
 public:
  WorkingSet(const Sample& sample, Index target, const Model& model, Penalties penalties,
             Workers& workers)
      : table_(*sample.table),
        rows_(sample.rows()),
        target_(target),
        model_(model),
        penalties_(penalties),
        workers_(workers),
        roots_(root_weights(table_, rows_)),
        centre_(table_.features(), 1, Digits::float64),
        pull_(table_.features()),
        fit_(Matrix::zeros(table_.features() + 1, 1, Digits::extended)) {
    // Any row takes the offset out of a column, and the residuals sum to zero.
    fill_zero(centre_);
    if (model.intercept) {
      table_.read(rows_.part(0, 1), 0, {centre_.hi, nullptr, 1, table_.features(), 1});
    }
    choose({});
    keep_fit();
    target_norm_ = measure_pulls();
  }

  const Coefficients& solve(Penalty penalty) {
    for (int round = 0;; ++round) {
      if (!members_.empty()) {
        solver_->solve(penalty);
        keep_fit();
        const bool interpolates = measure_pulls() <= kNegligibleTerm * target_norm_;
        if (interpolates && penalty.lasso == 0) return fit_;
      }
      std::vector<double> rank = pull_;
      for (const Index j : members_) rank[j] = 0;
      if (std::ranges::max(rank) <= penalty.lasso / 2) return fit_;
      choose(next_members(round >= kMostPrunings));
    }
  }

 private:
  std::vector<Index> next_members(bool keep_all) const {
    std::vector<bool> kept(pull_.size());
    std::vector<Index> members, others;
    for (const Index j : members_) kept[j] = keep_all || fit_(j) != 0;
    for (Index j = 0; j < std::ssize(pull_); ++j) (kept[j] ? members : others).push_back(j);
    const Index count =
        std::min(std::ssize(others), std::max(kFewestCandidates, std::ssize(members) / 2));
    // Of equal columns the first must come no later than the others.
    std::ranges::partial_sort(others, others.begin() + count, {},
                              [&](Index j) { return std::pair(-pull_[j], j); });
    members.insert(members.end(), others.begin(), others.begin() + count);
    std::ranges::sort(members);
    return members;
  }

  void choose(std::vector<Index> members) {
    members_ = std::move(members);
    narrow_ = table_.with_features(members_);
    solver_.reset();
    system_ =
        penalised_system(accumulate(narrow_, rows_, {Missing::raise, Effort::extended}, workers_),
                         model_.intercept, penalties_);
    solver_.emplace(system_, target_, model_, workers_);
    const Matrix start(system_.features, 1, Digits::extended);
    for (Index i = 0; i < start.rows; ++i) start.set(i, 0, fit_.get(members_[i]));
    load_slopes(system_, target_, start, start);
    solver_->start_from(start);
  }

  void keep_fit() {
    const Index count = system_.features;
    own_ = Matrix::zeros(count + 1, system_.targets, Digits::extended);
    store_slopes(system_, target_, solver_->slopes(), own_.column_range(target_, 1));
    for (Index i = 0; i < count; ++i) fit_.set(members_[i], 0, own_.get(i, target_));
    fit_.set(table_.features(), 0, own_.get(count, target_));
  }

  // Bounds each column's product with the residual from above. Returns the residual's norm.
  double measure_pulls() {
    constexpr Index kColumns = 64, kTaskColumns = 16 * kColumns;
    const Matrix all = weighted_residuals(narrow_, rows_, own_, workers_);
    Vector residual(all.column(target_), rows_.count);
    const double norm = residual.stableNorm();
    residual.array() *= Vector(roots_.hi, rows_.count).array();
    workers_.for_ranges(table_.features(), kTaskColumns, [&](Index first, Index count) {
      const Matrix terms(std::min(rows_.count, kMaxPanelRows), kColumns, Digits::float64);
      for (Index j = first; j < first + count; j += kColumns) {
        const Index width = std::min(kColumns, first + count - j);
        double sums[kColumns] = {}, sizes[kColumns] = {};
        for (Index i = 0; i < rows_.count; i += kMaxPanelRows) {
          const Rows part = rows_.part(i, kMaxPanelRows);
          table_.read(part, j, &centre_(j), &residual[i], terms.block(0, 0, part.count, width));
          for (Index c = 0; c < width; ++c) {
            sums[c] += Vector(terms.column(c), part.count).sum();
            sizes[c] += Vector(terms.column(c), part.count).lpNorm<1>();
          }
        }
        for (Index c = 0; c < width; ++c) {
          pull_[j + c] =
              (model_.positive ? sums[c] : std::abs(sums[c])) + kFloat64GradientNoise * sizes[c];
        }
      }
    });
    return norm;
  }

  const Table& table_;
  Rows rows_;
  Index target_;
  Model model_;
  Penalties penalties_;
  Workers& workers_;
  Matrix roots_, centre_;
  double target_norm_ = 0;
  std::vector<double> pull_;
  Coefficients fit_;

  std::vector<Index> members_;
  Table narrow_;
  Moments system_;
  std::optional<ActiveSet> solver_;
  Coefficients own_;  // of the members, for every target
};

}  // namespace

Coefficients select_on_rows(const Sample& sample, const Model& model, Penalties penalties,
                            Workers& workers) {
  const Index k = sample.moments.targets;
  const Coefficients result(sample.features() + 1, std::ssize(penalties) * k, Digits::extended);
  workers.for_each(k, [&](Index t, int) {
    WorkingSet working(sample, t, model, penalties, workers);
    for (Index i = 0; i < std::ssize(penalties); ++i) {
      copy(result.column_range(i * k + t, 1), working.solve(penalties[i]));
    }
  });
  return result;
}

Matrix root_weights(const Table& table, Rows rows) {
  const Matrix roots(rows.count, 1, Digits::extended);
  for (Index i = 0; i < rows.count; ++i) {
    double weight = 1;
    if (table.weighted()) table.read(rows.part(i, 1), table.columns(), {&weight, nullptr, 1, 1, 1});
    roots.set(i, 0, square_root(extended(weight)));
  }
  return roots;
}

Matrix weighted_residuals(const Table& table, Rows rows, const Coefficients& coefficients,
                          Workers& workers) {
  constexpr Index kRows = 64, kColumns = 64;
  const Index p = table.features(), k = table.targets(), count = coefficients.columns;
  const Matrix result(rows.count, count, Digits::extended), roots = root_weights(table, rows);
  const auto is_zero = [](double value) { return value == 0; };
  workers.for_ranges(rows.count, kRows, [&](Index first, Index height) {
    const Rows part = rows.part(first, height);
    const View out = result.row_range(first, height);
    const Matrix cells(height, std::max(kColumns, k), Digits::float64);
    table.read(part, p, cells.column_range(0, k));
    for (Index c = 0; c < count; ++c) {
      for (Index i = 0; i < height; ++i) {
        out.set(i, c, extended(cells(i, c % k)) - coefficients.get(p, c));
      }
    }
    for (Index j = 0; j < p; j += kColumns) {
      const View block = cells.column_range(0, std::min(kColumns, p - j));
      table.read(part, j, block);
      for (Index c = 0; c < count; ++c) {
        const View slopes = coefficients.block(j, c, block.columns, 1);
        if (std::all_of(slopes.hi, slopes.hi + slopes.rows, is_zero)) continue;
        multiply(out.column_range(c, 1), Update::subtract, block, slopes);
      }
    }
    for (Index c = 0; table.weighted() && c < count; ++c) {
      for (Index i = 0; i < height; ++i) out.set(i, c, out.get(i, c) * roots.get(first + i));
    }
  });
  return result;
}

}  // namespace fast_ols
