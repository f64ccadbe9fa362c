// Predicts each row by its own group's fit.
#pragma once

#include "core/data/survey.hpp"

namespace fast_ols {

// Each has a column for each fit, as FitSet describes them. `predictors` may be null.
struct FittedGroups {
  View records;
  View predictors;
};

// Writes predictions, or residuals if the table has targets, from the fit that `places` gives for
// each row. A negative place gives NaN, and so does a row that its fit's probe rejects. Throws
// BadValue.
void predict_each(const Table& table, const FittedGroups& fits, const std::int32_t* places,
                  Missing missing, const View& out, Workers& workers);

}  // namespace fast_ols
