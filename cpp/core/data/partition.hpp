// Brings the rows of each group together, without moving the data.
#pragma once

#include "core/data/table.hpp"
#include "core/support/parallel.hpp"

namespace fast_ols {

class Partition {
 public:
  // Equal runs of consecutive rows.
  Partition(Index groups, Index rows_in_each);
  // Codes lie in [0, groups). They must outlive the partition.
  Partition(const std::int32_t* codes, Index rows, Index groups, Workers& workers);

  // Lists each group's rows in their order, which the functions that give Rows need.
  void arrange(Workers& workers);
  bool is_arranged() const { return counts_.empty(); }

  const std::int32_t* codes() const { return codes_; }
  Index size(Index group) const { return starts_[group + 1] - starts_[group]; }
  Index groups() const { return std::ssize(starts_) - 1; }
  const Index& start(Index group) const { return starts_[group]; }
  Index group_at(Index position) const {
    return std::upper_bound(starts_.begin(), starts_.end(), position) - starts_.begin() - 1;
  }

  Rows positions(Index begin, Index end) const { return {begin, end - begin, order_.get()}; }
  Rows rows(Index group) const { return positions(starts_[group], starts_[group + 1]); }
  Rows all_rows() const { return positions(0, starts_.back()); }

 private:
  Rows stretch(Index s, Index stretches) const;

  const std::int32_t* codes_ = nullptr;
  Index rows_;
  std::vector<Index> starts_;
  std::vector<std::vector<Index>> counts_;  // where each stretch's share of each group starts
  std::shared_ptr<Index> order_;            // null if the groups are already together and in order
};

}  // namespace fast_ols
