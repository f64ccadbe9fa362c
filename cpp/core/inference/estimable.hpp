// Which new rows the data determine. With dependent columns, a row must keep every dependence of
// the fitted rows, or its prediction would change with the coding.
#pragma once

#include "core/solve/solution.hpp"

namespace fast_ols {

// One combination of all the dependences, with fixed random factors, so that a row costs no more to
// check than to predict. It has a row for the constant and one for each of x - centre. Column 0
// holds the combination, and column 1 the size of each term: for the constant, what the fitted rows
// themselves may leave. It is empty if there is no dependence, or XᵀX was not kept.
// A feature counts as no smaller than its entry of `least_sizes`, if there are any.
Matrix find_dependence(const Solution& solution, Workers& workers,
                       const std::vector<double>& least_sizes = {});

// The same from the rows, for a solution without XᵀX. It takes one more fit.
Matrix find_dependence(const Table& table, const Solution& solution, Missing missing,
                       Workers& workers);

// Marks the rows that break it. A row with a missing value is not marked. `offsets` is null,
// or has what absorbed effects add to each row's gap.
std::vector<std::uint8_t> undetermined_rows(const Table& table, const Solution& solution,
                                            const View& dependence, const double* offsets,
                                            Workers& workers);

}  // namespace fast_ols
