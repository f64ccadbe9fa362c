// A row's *score* is its residual times its row of the design: its pull on the coefficients.
// A *lone* row has leverage 1. Its residual is zero whatever its y, and so says nothing of its
// noise.
#pragma once

#include <mutex>

#include "core/inference/row_forms.hpp"
#include "core/sums/cross_products.hpp"

namespace fast_ols {

struct ScoreOptions {
  Missing missing = Missing::raise;
  bool frequency = false;  // A weight counts copies of its row.
  int leverage_power = 0;  // Squared residuals are divided by (1 - leverage) to this power.
  bool careful = false;    // Every digit is needed, since some variance is far below the others.
};

// What the threads of one pass share.
class Scoring {
 public:
  // Without `by_entries`, sparse columns are read as dense ones.
  Scoring(const Table& table, const Solution& solution, const Basis& basis, ScoreOptions options,
          bool by_entries = true);

  // The number of dense columns in a score.
  Index width() const { return in_basis ? basis.size() : split.leading(); }
  Index panel_rows() const;

  // Made on first use, on the calling thread alone.
  const RowForm& leverages() const;

  const Table& table;
  const Solution& solution;
  const Basis& basis;
  const ScoreOptions options;
  const bool in_basis;       // If not, scores are in split coordinates.
  const Digits digits;       // of the residuals
  const Precision products;  // of the scores with each other
  const Split split;
  const Matrix coefficients;

 private:
  mutable std::once_flag has_leverages_;
  mutable std::optional<RowForm> leverages_;
};

// Whether a target's residuals are no more than the rounding of y.
bool is_exact_fit(const Solution& solution, Index target);

// One thread's reader of scores.
class Scores {
 public:
  explicit Scores(const Scoring& scoring);

  // At most `panel_rows`. Factors are those of all a row's copies together, divided by
  // copies^(halves / 2).
  void read(Rows rows, int halves);

  // Sets the factors to zero, but for the rows whose code is negative.
  void keep_uncoded(const std::int32_t* codes, Index count) const;

  // A row's score is its factor times its design. Both are padded with zeros.
  View design() const { return design_; }
  const double* factors(Index target) const { return factors_.column(target); }
  View scores(Index target);  // the dense part, until the next call

  // How often each row counts. Zero for one that is left out.
  const double* copies() const { return copies_.hi; }

  Upcoming upcoming(Rows rows, Index piece_bytes) {
    return rows_.panel().upcoming(rows, piece_bytes);
  }

  // The basis coordinates of the lone rows so far, one after another.
  std::vector<double> take_lone_rows() { return std::exchange(lone_rows_, {}); }

 private:
  bool may_be_lone(Index i) const;
  void apply_leverages(Rows rows);
  double exact_room(Rows row, Index i);

  const Scoring& scoring_;
  ModelRows rows_;
  std::optional<ModelRows> exact_rows_;
  Matrix lifted_basis_;
  View design_{};
  Matrix unit_, residuals_, factors_, copies_, scores_;
  std::vector<double> zeros_, vanishing_, lone_rows_;
};

}  // namespace fast_ols
