// A number for each level of each factor and each column: first sums, and then effects.
#pragma once

#include "core/support/matrix.hpp"
#include "core/support/parallel.hpp"

namespace fast_ols {

// The columns of one block at one level. Rows reach levels in any order, so the work is bound by
// loads and stores, and the vectors that every CPU has are enough.
template <int Width>
struct Lanes {
  typedef double Two __attribute__((vector_size(16), aligned(8), may_alias));
  static constexpr int kPairs = Width / 2;
  Two pairs[kPairs];

  FAST_OLS_INLINE double operator[](int lane) const { return pairs[lane / 2][lane % 2]; }
  FAST_OLS_INLINE void set(int lane, double value) { pairs[lane / 2][lane % 2] = value; }

  FAST_OLS_INLINE void operator+=(const Lanes& other) { *this = *this + other; }
  FAST_OLS_INLINE void operator-=(const Lanes& other) { *this = *this - other; }
  FAST_OLS_INLINE Lanes operator+(const Lanes& other) const {
    return made([&](int i) { return pairs[i] + other.pairs[i]; });
  }
  FAST_OLS_INLINE Lanes operator-(const Lanes& other) const {
    return made([&](int i) { return pairs[i] - other.pairs[i]; });
  }
  FAST_OLS_INLINE Lanes operator*(const Lanes& other) const {
    return made([&](int i) { return pairs[i] * other.pairs[i]; });
  }
  FAST_OLS_INLINE Lanes operator*(double factor) const {
    return made([&](int i) { return pairs[i] * factor; });
  }

  template <class Make>
  FAST_OLS_INLINE static Lanes made(const Make& make) {
    Lanes result;
    for (int i = 0; i < kPairs; ++i) result.pairs[i] = make(i);
    return result;
  }
};

// Calls work(Lanes<width>{}), for an even width of up to 8.
template <class Work>
auto with_lanes(Index width, const Work& work) {
  switch (width) {
    case 2: return work(Lanes<2>{});
    case 4: return work(Lanes<4>{});
    case 6: return work(Lanes<6>{});
    default: return work(Lanes<8>{});
  }
}

// Columns lie in blocks of at most a cache line for each level, and blocks are worked on apart.
// A block ends with a spare level, so that a vector may be read past the last one. Copies share the
// entries.
class LevelTable {
 public:
  LevelTable() = default;
  // Of zeros.
  LevelTable(std::vector<Index> sizes, Index columns, Digits digits, Workers& workers);

  bool empty() const { return entries_.empty(); }
  Digits digits() const { return digits_of(entries_); }
  const std::vector<Index>& sizes() const { return sizes_; }
  Index columns() const { return columns_; }
  Index blocks() const { return count_steps(columns_, width()); }
  Index width() const { return entries_.rows; }
  const Matrix& entries() const { return entries_; }

  // A column for each level of the factor, and a row for each of the block's lanes.
  View levels(Index block, Index factor) const {
    return entries_.column_range(block * (starts_.back() + 1) + starts_[factor], sizes_[factor]);
  }
  // One row of those.
  View of_column(Index column, Index factor) const {
    return levels(column / width(), factor).row_range(column % width(), 1);
  }

  template <class L>
  L* lanes(Index block, Index factor) const {
    return reinterpret_cast<L*>(levels(block, factor).hi);
  }

  // Adds the part's level i of each factor f to the level places[f][i].
  void add(const LevelTable& part, const std::vector<const std::int32_t*>& places) const;

 private:
  std::vector<Index> sizes_, starts_;
  Index columns_ = 0;
  Matrix entries_;
};

}  // namespace fast_ols
