// Pairs of labels, as _stats/shared_pairs.py describes.
#pragma once

#include <span>

#include "core/support/parallel.hpp"

namespace fast_ols {

// Row i has the label that numbers[codes[i]] stands for.
struct NumberedLabels {
  std::span<const std::int32_t> codes;
  std::span<const std::int64_t> numbers;
};

// The two have the same rows. Throws std::out_of_range for a code that has no number.
void mark_pairs(const NumberedLabels& first, const NumberedLabels& second, std::uint32_t* marks,
                Workers& workers);

// A bit for each range of marks, set if one of the sorted marks repeats there. About one bit in
// 64 is set.
std::vector<std::uint8_t> table_of_repeats(std::span<const std::uint32_t> sorted);

// Numbers the pairs whose marks are in the table, or all if it is empty, and gives the other rows
// the code -1. Returns the first row of each pair.
std::vector<Index> encode_shared_pairs(const NumberedLabels& first, const NumberedLabels& second,
                                       std::span<const std::uint8_t> repeats, std::int32_t* codes,
                                       Workers& workers);

}  // namespace fast_ols
