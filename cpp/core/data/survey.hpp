// The slow, careful look at a table, taken only when a fast pass has seen something odd.
#pragma once

#include <exception>
#include <vector>

#include "core/data/table.hpp"
#include "core/support/parallel.hpp"

namespace fast_ols {

enum class Missing : bool { raise, drop };

// The first invalid cell. Python words the message, since it knows the names.
struct BadValue : std::exception {
  enum class Kind { missing, infinite, negative };
  Kind kind{};
  Index row = -1;
  Index column = 0;  // in [X y weights]
  Index rows_with_missing = 0;

  const char* what() const noexcept override { return "the data hold an invalid value"; }
};

// Throws BadValue, if there is one.
void check_values(const Table& table, Rows rows, Missing missing, Workers& workers);

// A flag for each of the rows, set where it has weight and no missing value. Throws BadValue.
std::vector<std::uint8_t> usable_rows(const Table& table, Rows rows, Missing missing,
                                      Workers& workers);

// A flag for each of the rows, set where any target is missing. A panel that holds only some of the
// targets needs these to drop the same rows as the others.
std::vector<std::uint8_t> lacking_a_target(const Table& table, Rows rows, Workers& workers);

// The largest |√w·x| of each listed column, with the weights scaled by 2^-weight_exponent.
// Rows with a missing value in X or y do not count if `complete_rows` is set.
// The column of weights gives its largest weight.
std::vector<double> largest_values(const Table& table, Rows rows, const std::vector<Index>& columns,
                                   int weight_exponent, bool complete_rows, Workers& workers);

}  // namespace fast_ols
