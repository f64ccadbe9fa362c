// The least-norm or ridge solution through X·Xᵀ, which is the smaller matrix when n < p:
// coef = Xᵀ·a, where (X·Xᵀ + ridge)·a = y.
#pragma once

#include "core/data/wide_rows.hpp"
#include "core/fit/accumulate.hpp"
#include "core/solve/factorisation.hpp"

namespace fast_ols {

class Dual {
 public:
  // Throws BadValue.
  Dual(const Table& table, Rows rows, const Reading& reading, const Model& model, Workers& workers);

  const WideRows& data() const { return data_; }

  // The solution, if the rows are independent beyond their rounding, or a ridge makes them so.
  std::optional<Solution> solve();

  // The slopes of least norm that give the fitted values of another solution of all the features,
  // unless the columns' units differ by more than double-double can resolve.
  std::optional<Solution> shorten(const Solution& basic);

 private:
  template <class Visit>
  void for_slabs(Digits digits, const Visit& visit);
  void form_products(Digits digits);
  Factorisation factorise(double ridge, double stored_unit) const;
  Matrix without_mean(const View& columns) const;
  Solution to_solution(const Factorisation& factorisation, const View& multipliers, Digits digits);

  const Table& table_;
  Effort effort_;
  Model model_;
  Workers& workers_;
  WideRows data_;
  double stored_unit_ = 0;
  Matrix targets_;
  Matrix products_;  // of the rows as `data_` reads them
};

}  // namespace fast_ols
