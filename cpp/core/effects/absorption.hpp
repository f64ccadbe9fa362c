// Finds the effects in each column, and judges whether they are good enough for a fit.
//
// The first solve takes float64 sums of the columns. Each refinement takes double-double sums of
// what the effects leave, and adds its solution to them.
#pragma once

#include "core/effects/less_effects.hpp"
#include "core/effects/level_solver.hpp"
#include "core/solve/solution.hpp"

namespace fast_ols {

class Absorption {
 public:
  // For each column of [X y]: a value near its mean, and how coarsely its dtype rounds.
  Absorption(const LevelGraph& graph, std::vector<double> centre, std::vector<double> stored_unit,
             Workers& workers);

  const ColumnEffects& effects() const { return effects_; }

  // Takes over the `next_sums` of all the rows. Throws if the solves do not converge.
  void add(const LevelSums& sums, Workers& workers);

  // Whether the rank rule can judge the columns less their effects.
  bool is_ready() const { return ready_ && (!all_digits_ || refinements() > 0); }

  // From now on it is ready only once refined, as small problems always are.
  void ask_for_all_digits() { all_digits_ = true; }

  // Whether a fit of those keeps its promises. `columns` finds its features and targets here.
  bool suits(const Solution& solution, const std::vector<Index>& columns) const;

  struct WholeFit {
    Solution solution;
    // A matrix for each factor, with a row for each level and a column for each target. The first
    // has mean zero, and each other has that in each component that it forms with the first.
    std::vector<Matrix> effects;
  };

  // Such a fit as one of the whole model, whose effects hold so many parameters with the constant.
  WholeFit with_effects(Solution solution, const std::vector<Index>& columns,
                        Index parameters) const;

  // What a new row must keep for the data to determine its prediction. As in
  // inference/estimable.hpp, each is one random combination of all the dependences of its kind.
  struct Dependence {
    Matrix columns;               // as from `find_dependence`
    std::vector<Matrix> effects;  // for each factor: what each level adds to a row's gap
  };
  // Among the features and the effects. It is empty if no feature is dependent.
  Dependence dependence(const Solution& solution, const std::vector<Index>& columns,
                        Workers& workers) const;
  // Among the effects alone, in units of the gap that a determined row may have. It is empty for up
  // to two factors, whose components say it all.
  std::vector<Matrix> null_effects(Workers& workers);

 private:
  // Weighted root mean squares.
  struct Column {
    double stored_unit;
    double deviation = 0, stored = 0;  // about the mean, and about zero
    double error = 0;                  // of its effects
  };

  int refinements() const { return solves_ - 1; }
  bool find_means(const LevelSums& sums);
  std::vector<double> sizes_of_corrections(const LevelTable& sums) const;
  bool is_settled() const;
  std::vector<Matrix> effects_of(const Solution& solution, const std::vector<Index>& columns) const;
  // Returns the constant that it took out.
  double normalise(const std::vector<Matrix>& effects, Index target) const;

  const LevelGraph& graph_;
  LevelSolver solver_;
  ColumnEffects effects_;
  std::vector<Column> columns_;
  int solves_ = 0;
  bool recentred_ = false, ready_ = false, all_digits_;
};

}  // namespace fast_ols
