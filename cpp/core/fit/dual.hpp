// The least-norm or ridge solution through X·Xᵀ, which is the smaller matrix when n < p:
// coef = Xᵀ·a, where (X·Xᵀ + ridge)·a = y. The entries of a are the multipliers.
#pragma once

#include "core/fit/accumulate.hpp"
#include "core/solve/factorisation.hpp"
#include "core/sums/row_products.hpp"

namespace fast_ols {

class Dual {
 public:
  // Throws BadValue.
  Dual(const Table& table, Rows rows, const Reading& reading, const Model& model, Workers& workers);

  const WideRows& data() const { return data_; }

  // The solution, if the rows are independent beyond their rounding, or a ridge makes them so.
  std::optional<Solution> solve();

  // The slopes of least norm that give the fitted values of another solution of all the features,
  // unless the columns' units differ by more than double-double can resolve. It follows `solve`.
  std::optional<Solution> shorten(const Solution& basic);

 private:
  void form_gram(Digits digits);
  Factorisation factorise(double ridge, double stored_unit, bool provisional) const;
  Matrix without_mean(const View& columns) const;
  Matrix less_mean(const View& columns) const;
  Matrix multipliers_for(const Factorisation& factorisation, const View& targets) const;
  void refine(const View& multipliers, const Factorisation& factorisation, double ridge);
  Solution to_solution(const Factorisation& factorisation, const View& multipliers, Digits digits);

  const Table& table_;
  Effort effort_;
  Model model_;
  Workers& workers_;
  WideRows data_;
  double stored_unit_ = 0;
  Matrix targets_;
  Matrix gram_;                  // X·Xᵀ, centred if there is an intercept
  Matrix diagonal_;              // of that, without a ridge
  std::vector<double> squares_;  // of the rows as they were summed
};

}  // namespace fast_ols
