// Ridge regression's leave-one-out residuals, e / (1 - leverage), for many ridges in one pass.
#pragma once

#include "core/penalties/sample.hpp"

namespace fast_ols {

// `sample` is of all the table's rows, and the ridges are positive and increase. Returns the sum
// of the squares of √w·residual, for ridge i and target t at i·targets + t. If `out` has columns,
// it gets those values themselves, with zeros for rows that have no weight.
std::vector<double> leave_one_out(const Table& table, const Sample& sample, bool intercept,
                                  std::span<const double> ridges, const View& out,
                                  Workers& workers);

}  // namespace fast_ols
