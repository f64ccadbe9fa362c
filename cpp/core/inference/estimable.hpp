// Which new rows the data determine. With dependent columns, a row must keep every dependence of
// the fitted rows, or its prediction would change with the coding.
#pragma once

#include "core/solve/solution.hpp"

namespace fast_ols {

// One combination of all the dependences, with fixed random factors, so that a row costs no more to
// check than to predict. It has a row for the constant and one for each of x - centre. Column 0
// holds the combination, and column 1 the size of each term: for the constant, what the fitted rows
// themselves may leave. It is empty if there is no dependence, or XᵀX was not kept.
Matrix find_dependence(const Solution& solution, Workers& workers);

// The same from the rows, for a solution without XᵀX. It takes one more fit.
Matrix find_dependence(const Table& table, const Solution& solution, Missing missing,
                       Workers& workers);

// Marks the rows that break it. A row with a missing value is not marked.
std::vector<std::uint8_t> undetermined_rows(const Table& table, const Solution& solution,
                                            const View& dependence, Workers& workers);

}  // namespace fast_ols
