// The folds of cross-validation: which rows they hold, their sums, and their training sets.
#pragma once

#include "core/penalties/sample.hpp"

namespace fast_ols {

// Without codes, each run of `count` positions is dealt one row to a fold, starting with a fold
// that a hash of the run's number picks. So the folds are balanced, and follow no period.
struct Folds {
  Index count;
  Index first_position = 0;             // of the table's first row, among all the data's
  const std::int32_t* codes = nullptr;  // each row's fold; a negative one leaves the row out
};

// Throws BadValue.
std::vector<Sample> fold_samples(const Table& table, const Folds& folds, const Reading& reading,
                                 bool keep_rows, Workers& workers);

// Samples that keep rows must be of one table.
Sample merge(const Sample& a, const Sample& b);

// For each of two or more folds, the merge of the others; and last, the merge of all.
// A difference from the total would lose the digits of a small training set beside a large fold.
std::vector<Sample> training_samples(const std::vector<Sample>& folds, Workers& workers);

}  // namespace fast_ols
