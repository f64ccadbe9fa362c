// What the penalised solvers share: the moments as a model sees them, and the form of an answer.
#pragma once

#include <span>

#include "core/solve/solution.hpp"
#include "core/sums/moments.hpp"

namespace fast_ols {

// The objective is rss + ridge·‖coef‖² + lasso·‖coef‖₁.
struct Penalty {
  double ridge = 0;
  double lasso = 0;
};

using Penalties = std::span<const Penalty>;

// Fits in the data's own units, in double-double. Each column holds the slopes and then the
// intercept. On a path, column i·targets + t belongs to penalty i and target t.
using Coefficients = Matrix;

// About zero if there is no intercept, in units that hold the largest ridge. No ridge is added.
Moments penalised_system(const Moments& moments, bool intercept, Penalties penalties);

// Fills one column of Coefficients from target t's slopes in the system's units.
void store_slopes(const Moments& system, Index t, const View& slopes, const View& column);

// The slopes of such a column, in the system's units.
void load_slopes(const Moments& system, Index t, const View& column, const View& slopes);

// The mean residual of the system's rows, in its units, given both forms of the slopes.
Extended mean_residual(const Moments& system, Index t, const View& column, const View& slopes);

// The centred sum of squared residuals for each column of `slopes`, whose targets cycle.
std::vector<double> centred_rss(const Moments& system, const View& slopes);

}  // namespace fast_ols
