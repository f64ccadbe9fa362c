// Fits of any model: those with a lasso or a constraint are solved here, and the rest passed on.
#pragma once

#include "core/penalties/sample.hpp"

namespace fast_ols {

// As `fit`. Slopes that are zero for every target have Status::unused.
Solution fit_any(const Table& table, Rows rows, const Reading& reading, const Model& model,
                 Workers& workers);

// As `solve`.
Solution solve_any(const Moments& moments, const Model& model, Workers& workers);

// Whichever of the two suits the sample.
Solution solve_sample(const Sample& sample, const Model& model, Workers& workers);

}  // namespace fast_ols
