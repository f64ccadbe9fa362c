// Numbers the distinct labels of clusters or groups.
#pragma once

#include <vector>

#include "core/support/parallel.hpp"

namespace fast_ols {

// Labels of one width, which are equal when their bytes are.
struct Labels {
  const char* data;
  Index count;
  Index stride;
  Index width;
};

// Writes codes 0, 1, 2... in order of first appearance, and returns the first row of each.
std::vector<Index> encode_labels(const Labels& labels, std::int32_t* codes, Workers& workers);

}  // namespace fast_ols
