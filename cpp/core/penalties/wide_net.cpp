#include "core/penalties/wide_net.hpp"

#include <Eigen/Core>

#include "core/fit/fit.hpp"
#include "core/penalties/ridge_path.hpp"
#include "core/penalties/tolerances.hpp"
#include "core/penalties/wide_columns.hpp"

namespace fast_ols {
namespace {

constexpr int kMostNewtonSteps = 60, kHalvings = 40;

using Eigen::ArrayXd;
using Mapped = Eigen::Map<const ArrayXd>;

// A weighted residual, and what the columns make of it.
struct Point {
  ArrayXd residual, pull, noise;
};

class Newton {
 public:
  Newton(const Sample& sample, Index target, const Model& model, Penalty penalty, Workers& workers)
      : table_(with_one_target(*sample.table, target)),
        rows_(sample.rows()),
        model_(model),
        ridge_(penalty.ridge),
        threshold_(penalty.lasso / 2),
        workers_(workers),
        roots_(root_weights(table_, rows_)) {}

  std::optional<Coefficients> solve(const Coefficients& start) const {
    Point at = measure(start);
    const ArrayXd targets = measure(with_intercept(zeros())).residual;
    for (int step = 0; step < kMostNewtonSteps; ++step) {
      workers_.checkpoint();
      const ArrayXd signs = excess(at.pull).sign();
      const Coefficients fit = fit_with(signs);
      const Point next = measure(fit);
      const Mapped slopes(fit.hi, signs.size());
      if ((slopes * signs >= 0.0).all() &&
          (signs != 0.0 || excess(next.pull).abs() <= next.noise).all()) {
        if (threshold_ > kLargestShift * ridge_ * slopes.abs().maxCoeff()) break;
        return fit;
      }
      const double share = best_share(at, next, targets);
      at.residual += share * (next.residual - at.residual);
      at.pull += share * (next.pull - at.pull);
    }
    return {};
  }

 private:
  static Table with_one_target(const Table& table, Index target) {
    Table result;
    result.add_columns(table, Table::Role::feature, 0, table.features());
    result.add_columns(table, Table::Role::target, table.features() + target, 1);
    result.add_columns(table, Table::Role::weight, table.columns(), table.weighted());
    return result;
  }

  Coefficients zeros() const { return Matrix::zeros(table_.features() + 1, 1, Digits::extended); }

  ArrayXd excess(const ArrayXd& pull) const {
    const ArrayXd above = (pull - threshold_).max(0.0);
    return model_.positive ? above : above + (pull + threshold_).min(0.0);
  }

  Coefficients with_intercept(Coefficients fit) const {
    if (!model_.intercept) return fit;
    const Matrix residuals = weighted_residuals(table_, rows_, fit, workers_);
    fit.set(table_.features(), 0, dot(roots_, 0, residuals, 0) / dot(roots_, 0, roots_, 0));
    return fit;
  }

  Point measure(const Coefficients& fit) const {
    const ArrayXd residual =
        Mapped(weighted_residuals(table_, rows_, fit, workers_).hi, rows_.count);
    const ArrayXd weighted = residual * Mapped(roots_.hi, rows_.count);
    const Matrix sums = column_products(table_, rows_, weighted.data(), model_.intercept, workers_);
    return {residual, Mapped(sums.hi, sums.rows),
            Mapped(sums.column(1), sums.rows) * (kLeastSumRoundoffs * kRoundoff)};
  }

  Coefficients fit_with(const ArrayXd& signs) const {
    Coefficients fit = zeros();
    std::vector<Index> active;
    for (Index j = 0; j < signs.size(); ++j) {
      fit(j) = -signs[j] * threshold_ / ridge_;
      if (signs[j] != 0) active.push_back(j);
    }
    const Matrix shifted = weighted_residuals(table_, rows_, with_intercept(fit), workers_);
    const Matrix target = Matrix::zeros(table_.rows(), 1, Digits::float64);
    for (Index i = 0; i < rows_.count; ++i) target(rows_[i]) = (shifted.get(i) / roots_.get(i)).hi;

    const Table narrow = narrowed(table_, active);
    Table problem;
    problem.add_columns(narrow, Table::Role::feature, 0, narrow.features());
    problem.add_matrix(Table::Role::target, target);
    problem.add_columns(narrow, Table::Role::weight, narrow.columns(), narrow.weighted());
    const Coefficients plain(narrow.features() + 1, 1, Digits::extended);
    store_solution(fast_ols::fit(problem, rows_, {}, {model_.intercept, ridge_}, workers_), plain);
    for (Index i = 0; i < narrow.features(); ++i) {
      fit.set(active[i], 0, fit.get(active[i]) + plain.get(i));
    }
    fit.set(table_.features(), 0, {});
    return with_intercept(fit);
  }

  // Where the dual objective, ‖residual - y‖² + ‖excess‖² / ridge, is least between the two.
  double best_share(const Point& from, const Point& to, const ArrayXd& targets) const {
    const ArrayXd step = to.residual - from.residual, pull_step = to.pull - from.pull;
    const auto falls_at = [&](double share) {
      return ((from.residual + share * step - targets) * step).sum() +
                 (excess(from.pull + share * pull_step) / ridge_ * pull_step).sum() <
             0;
    };
    double low = 0, high = 1;
    for (int i = 0; i < kHalvings && high - low > high / 16; ++i) {
      (falls_at((low + high) / 2) ? low : high) = (low + high) / 2;
    }
    return high;
  }

  Table table_;
  Rows rows_;
  Model model_;
  double ridge_, threshold_;
  Workers& workers_;
  Matrix roots_;
};

}  // namespace

std::optional<Coefficients> solve_through_rows(const Sample& sample, Index target,
                                               const Model& model, Penalty penalty,
                                               const Coefficients& start, Workers& workers) {
  return Newton(sample, target, model, penalty, workers).solve(start);
}

}  // namespace fast_ols
