// Each row's pull on the coefficients: its residual times its place in the orthonormal basis.
#pragma once

#include "core/inference/basis.hpp"

namespace fast_ols {

struct Scoring {
  Missing missing = Missing::raise;
  bool frequency = false;  // A weight counts copies of its row.
  int leverage_power = 0;  // Squared residuals are divided by (1 - leverage) to this power.
  bool in_basis = true;    // If not, scores are in the panel's own coordinates, [1, x - centre].
};

// Computes the scores a slab of rows at a time, so that memory does not grow with n.
class Scores {
 public:
  Scores(const Table& table, const Solution& solution, const Basis& basis, const Scoring& scoring,
         Index slab_cells);

  Index slab_rows() const { return slab_.rows; }

  // The score of each row, all its copies together, divided by copies^(halves / 2).
  // The targets of a slab come in order.
  View compute(Rows rows, Index target, int halves, Workers& workers);

  // For the rows last computed: how often each counts. Zero for one that is left out.
  const double* copies() const { return slab_.column(slab_.columns - 1); }

 private:
  // Returns false if the panel has to be done again in double-double.
  bool finish_panel(const Panel& panel, const View& unit, const View& residuals, int halves,
                    const View& out, Upcoming upcoming) const;

  const Table& table_;
  const Solution& solution_;
  const Basis& basis_;
  Scoring scoring_;
  Matrix slab_;
  std::vector<std::uint8_t> lacking_;  // for the slab, if rows are dropped among several targets
};

}  // namespace fast_ols
