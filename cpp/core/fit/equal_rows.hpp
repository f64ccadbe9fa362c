// Wide sparse data often repeat a row. One row with their total weight and mean targets gives the
// same slopes, and spares the search among the columns that dependent rows would otherwise need.
#pragma once

#include "core/data/wide_rows.hpp"
#include "core/fit/accumulate.hpp"

namespace fast_ols {

// The fit of least norm, if all the features are sparse, some rows repeat or say nothing, and the
// distinct ones are independent.
std::optional<Solution> fit_distinct_rows(const Table& table, const WideRows& data,
                                          const Reading& reading, const Model& model,
                                          Workers& workers);

}  // namespace fast_ols
