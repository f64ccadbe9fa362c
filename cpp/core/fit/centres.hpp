// Better centres than the median of a few rows, for passes that are long enough to repay them.
#pragma once

#include "core/sums/moments.hpp"

namespace fast_ols {

// Moves each feature's centre to the median of three samples' means, which one outlier cannot
// spoil.
void centre_finely(Plan& plan, const Table& table, Rows rows, Workers& workers);

// Shifting a value rounds it if it is much nearer to zero than the centre is, and carrying that
// error doubles the work of extended sums. These put each centre at zero, or between zero and
// nearly all the values, which costs a few of the hundred bits. They go by moments, or by a sample.
void centre_for_exact_shifts(Scaling& scaling, const Moments& moments);
void centre_for_exact_shifts(Scaling& scaling, const Table& table, Rows rows, Workers& workers);

}  // namespace fast_ols
