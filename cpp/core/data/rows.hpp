// A choice of a table's rows.
#pragma once

#include "core/support/matrix.hpp"

namespace fast_ols {

// No read is longer than this.
constexpr Index kMaxPanelRows = 512;

// Positions [begin, begin + count), which stand for the rows that `order` lists there, if given.
struct Rows {
  Index begin;
  Index count;
  const Index* order = nullptr;

  Index operator[](Index i) const { return order ? order[begin + i] : begin + i; }
  Rows part(Index first, Index most) const {
    return {begin + first, count - first < most ? count - first : most, order};
  }
};

}  // namespace fast_ols
