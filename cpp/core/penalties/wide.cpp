#include "core/penalties/wide.hpp"

#include <Eigen/Core>

#include "core/penalties/active_set.hpp"
#include "core/penalties/tolerances.hpp"
#include "core/penalties/wide_columns.hpp"
#include "core/penalties/wide_net.hpp"

namespace fast_ols {
namespace {

constexpr Index kFewestCandidates = 48;
// Beyond both of these, X·Xᵀ is the cheaper matrix.
constexpr Index kMostActivePerRow = 2, kFewActive = 128;
// After this many working sets for one penalty no column leaves, so that ties cannot cycle.
constexpr int kMostPrunings = 32;

using Vector = Eigen::Map<Eigen::VectorXd>;

class WorkingSet {
 public:
  WorkingSet(const Sample& sample, Index target, const Model& model, Penalties penalties,
             Workers& workers)
      : sample_(sample),
        table_(*sample.table),
        rows_(sample.rows()),
        target_(target),
        model_(model),
        penalties_(penalties),
        workers_(workers),
        roots_(root_weights(table_, rows_)),
        pull_(table_.features()),
        fit_(Matrix::zeros(table_.features() + 1, 1, Digits::extended)) {
    choose({});
    keep_fit();
    target_norm_ = measure_pulls();
  }

  const Coefficients& solve(Penalty penalty) {
    bool may_leave = penalty.ridge > 0;
    for (int round = 0;; ++round) {
      if (may_leave && is_crowded()) {
        const auto solved = solve_through_rows(sample_, target_, model_, penalty, fit_, workers_);
        if (solved) return fit_ = *solved;
        may_leave = false;
      }
      // A fit through the rows has left the working set behind.
      if (!std::ranges::includes(members_, used_features(fit_))) choose(used_features(fit_));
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

  Moments first_system() {
    choose(next_members(false));
    return system_;
  }

 private:
  bool is_crowded() const {
    return std::ssize(used_features(fit_)) > std::max(kMostActivePerRow * rows_.count, kFewActive);
  }

  std::vector<Index> next_members(bool keep_all) const {
    std::vector<bool> kept(pull_.size());
    std::vector<Index> members, others;
    for (const Index j : members_) kept[j] = keep_all || fit_(j) != 0;
    for (Index j = 0; j < std::ssize(pull_); ++j) (kept[j] ? members : others).push_back(j);
    // A new set is summed and factored anew, which is not worth it for a large share of them all.
    const Index used = std::ssize(members), rest = std::ssize(others);
    const Index count = used > rest ? rest : std::min(rest, std::max(kFewestCandidates, used / 2));
    // Of equal columns the first must come no later than the others.
    std::ranges::partial_sort(others, others.begin() + count, {},
                              [&](Index j) { return std::pair(-pull_[j], j); });
    members.insert(members.end(), others.begin(), others.begin() + count);
    std::ranges::sort(members);
    return members;
  }

  void choose(std::vector<Index> members) {
    members_ = std::move(members);
    narrow_ = narrowed(table_, members_);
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
    fill_zero(fit_);
    for (Index i = 0; i < count; ++i) fit_.set(members_[i], 0, own_.get(i, target_));
    fit_.set(table_.features(), 0, own_.get(count, target_));
  }

  // Bounds each column's product with the residual from above. Returns the residual's norm.
  double measure_pulls() {
    const Matrix all = weighted_residuals(narrow_, rows_, own_, workers_);
    Vector residual(all.column(target_), rows_.count);
    const double norm = residual.stableNorm();
    residual.array() *= Vector(roots_.hi, rows_.count).array();
    const Matrix products =
        column_products(table_, rows_, residual.data(), model_.intercept, workers_);
    for (Index j = 0; j < products.rows; ++j) {
      pull_[j] = (model_.positive ? products(j) : std::abs(products(j))) +
                 kFloat64GradientNoise * products(j, 1);
    }
    return norm;
  }

  const Sample& sample_;
  const Table& table_;
  Rows rows_;
  Index target_;
  Model model_;
  Penalties penalties_;
  Workers& workers_;
  Matrix roots_;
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

Moments leading_system(const Sample& sample, Index target, const Model& model, Workers& workers) {
  return WorkingSet(sample, target, model, {}, workers).first_system();
}

}  // namespace fast_ols
