// uᵀ·W·u for each row's coordinates u in the basis: leverages, and the variances of predictions.
#pragma once

#include "core/inference/basis.hpp"
#include "core/inference/model_rows.hpp"

namespace fast_ols {

class RowForm {
 public:
  // `middle` is W, or has no rows for the identity. It must outlive this.
  RowForm(const Split& split, const Solution& solution, const Basis& basis, View middle,
          Workers& workers);

  // For the rows last read. `out` is as tall as their panel, and its digits are those of the work.
  void evaluate(ModelRows& rows, const View& out) const;

 private:
  void add_pairs(const std::vector<Entries>& entries, const View& out) const;

  const Split& split_;
  const Basis& basis_;
  View middle_;
  // With sparse columns: the form in split coordinates, where a row costs its entries squared, and
  // its leading columns, with the slots' rows doubled to stand for their mirror image too.
  Matrix form_, leading_;
};

}  // namespace fast_ols
