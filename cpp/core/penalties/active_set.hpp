// The lasso, the elastic net and non-negative least squares, solved exactly from moments.
//
// With g = Xᵀy - (XᵀX + ridge)·coef and t = lasso / 2, the optimum has
//
//   g_j = t·sign(coef_j)  where coef_j ≠ 0,     |g_j| ≤ t  (g_j ≤ t if positive)  elsewhere.
//
// Given the active columns and their signs, the first is a linear system. So the method solves it,
// drops a column whose slope would change sign on the way, and admits columns that break the second
// condition. Every round lowers the objective, so it ends. The search runs in float64, and its
// result is then refined and checked against double-double moments.
#pragma once

#include "core/penalties/system.hpp"
#include "core/penalties/updatable_factor.hpp"

namespace fast_ols {

class ActiveSet {
 public:
  // `system` comes from `penalised_system`, and must outlive the solver.
  ActiveSet(const Moments& system, Index target, const Model& model, Workers& workers);

  // In the system's units. Each solve starts from these, which are zero at first.
  const Matrix& slopes() const { return slopes_; }
  void start_from(const View& slopes);

  void solve(Penalty penalty);

 private:
  void set_penalty(Penalty penalty);
  bool search(Digits digits, Index most_rounds);
  std::vector<Index> violators(Digits digits, const std::vector<bool>& tried,
                               const std::vector<int>& entries) const;
  Index first_equal(Index j) const;

  void minimise(Digits digits);
  double descend();
  void find_gradient(Digits digits);
  void subtract_product(const View& from, const View& vector) const;
  double size_of_terms() const;

  void admit(std::span<const Index> columns, bool may_trade);
  Index extend(std::span<const Index> columns, double least_pivot);
  void admit_doubtful(Index j, bool may_trade);
  bool trade(Index j, const View& combination);
  void refactor(Digits digits);
  void remove(Index place);

  const Moments& system_;
  const Index target_;
  const Model model_;
  Workers& workers_;
  const double target_norm_;

  Penalty penalty_{-1, 0};
  Index most_rank_ = 0;
  double clear_pivot_ = 0;  // relative to the diagonal
  std::vector<double> ridge_, threshold_, norm_, tolerance_;

  std::vector<Index> active_;  // in the factor's order
  std::vector<double> sign_;   // zero for the other columns
  UpdatableFactor factor_;
  Matrix slopes_, gradient_;
};

}  // namespace fast_ols
