// How many parameters a fit lacks, because some levels of its categories occur in none of its rows.
// The rest are the parameters that the model would have if it were built from those rows alone.
#pragma once

#include <span>

#include "core/data/partition.hpp"
#include "core/data/survey.hpp"

namespace fast_ols {

struct Categories {
  struct Factor {
    const std::int32_t* codes;  // of each row of the table, and negative only in rows not used
    Index levels;
  };
  // Its columns are the products of each factor's columns and of `numbers` columns of numbers.
  struct Term {
    Index numbers;
    std::vector<std::pair<Index, Index>> factors;  // each one's place, and its number of columns
  };
  std::vector<Factor> factors;
  std::vector<Term> terms;

  // `present` counts each factor's levels that do occur.
  Index lacking_parameters(const std::vector<Index>& present) const;
};

// Whether every code lies in [least, limit).
bool all_within(const std::int32_t* codes, Index count, std::int32_t least, Index limit);

// out[i] = new_codes[the table's one cell in row i], or -1 if that is missing or out of range.
void recode(const Table& codes, std::span<const std::int32_t> new_codes, std::int32_t* out,
            Workers& workers);

// Follows the levels in a window, as rows enter and leave it.
class LevelCounts {
 public:
  explicit LevelCounts(const Categories& categories);

  void change(Index row, Index by);  // by 1 or -1
  Index lacking_parameters();

 private:
  const Categories& categories_;
  std::vector<std::vector<Index>> counts_;
  std::vector<Index> present_;
  Index lacking_ = -1;  // until it is computed
};

// For each group. The partition has codes, and need not be arranged. Throws BadValue.
std::vector<Index> lacking_parameters(const Categories& categories, const Table& table,
                                      Missing missing, const Partition& partition,
                                      Workers& workers);

}  // namespace fast_ols
