// Products of sparse entries with dense rows, and with each other.
#pragma once

#include "kernels/simd.hpp"

namespace fast_ols {
namespace {

FAST_OLS_INLINE Index first_entry(const EntryList& list, Index row) {
  return list.starts ? list.starts[row] : row;
}

FAST_OLS_INLINE Extended entry_value(const EntryList& list, Index at) {
  return {list.values ? list.values[at] : 1, list.remainders ? list.remainders[at] : 0};
}

template <class Number, bool AreOnes>
void add_entries_as(const EntriesByRows job) {
  using At = Access<Number>;
  const EntryList list = job.entries;
  const View dense = job.dense, sums = job.sums;
  for (Index row = 0, at = 0; row < dense.columns; ++row) {
    for (const Index end = first_entry(list, row + 1); at < end; ++at) {
      const Index from = row * dense.stride, to = list.slots[at] * sums.stride;
      const View value{const_cast<double*>(list.values), const_cast<double*>(list.remainders), 0, 0,
                       0};
      for (Index i = 0; i < dense.rows; i += kLanes) {
        Number term = At::read(dense, from + i);
        if constexpr (!AreOnes && std::is_same_v<Number, Doubles>) {
          term *= At::broadcast(value, at);
        } else if constexpr (!AreOnes) {
          term = loose_product(term, At::broadcast(value, at));
        }
        At::write(sums, to + i, At::read(sums, to + i) + term);
      }
    }
  }
}

// update(row, place_of(row)) for each row. Several places are worked out before the first of them
// is written, so that no load has to wait for the address of an earlier store.
template <class Place, class Update>
FAST_OLS_INLINE void scatter_rows(Index rows, const Place& place_of, const Update& update) {
  constexpr Index kAhead = 8;
  Index row = 0;
  for (; row + kAhead <= rows; row += kAhead) {
    Index places[kAhead];
    FAST_OLS_UNROLL
    for (Index i = 0; i < kAhead; ++i) places[i] = place_of(row + i);
    FAST_OLS_UNROLL
    for (Index i = 0; i < kAhead; ++i) update(row + i, places[i]);
  }
  for (; row < rows; ++row) update(row, place_of(row));
}

constexpr Index kMostLevelsApart = 64;

// For dummies of few levels, where an addition often waits for the last one to the same level.
// These rows are summed apart and without normalising, so that it waits for one addition only.
template <Index Vectors>
void add_rows_to_levels(const EntriesByRows job, Index first) {
  using Exact = Pair<Doubles>;
  const View dense = job.dense, sums = job.sums;
  Exact partial[kMostLevelsApart * Vectors];
  for (Index i = 0; i < sums.columns * Vectors; ++i) partial[i] = {Doubles{}, Doubles{}};
  const auto place_of = [&](Index row) { return job.entries.slots[row] * Vectors; };
  scatter_rows(dense.columns, place_of, [&](Index row, Index to) __attribute__((always_inline)) {
    const double* from = dense.hi + row * dense.stride + first;
    for (Index v = 0; v < Vectors; ++v) {
      const Exact sum = exact_sum(partial[to + v].hi, load<Doubles>(from + v * kLanes));
      partial[to + v].hi = sum.hi;
      partial[to + v].lo += sum.lo;
    }
  });
  for (Index level = 0; level < sums.columns; ++level) {
    for (Index v = 0; v < Vectors; ++v) {
      const Index to = level * sums.stride + first + v * kLanes;
      Access<Exact>::write(sums, to, Access<Exact>::read(sums, to) + partial[level * Vectors + v]);
    }
  }
}

void add_entries(const EntriesByRows& job) {
  using Exact = Pair<Doubles>;
  const bool are_dummies = !job.entries.values && !job.entries.starts;
  const bool has_few_levels = job.sums.columns <= least(kMostLevelsApart, job.dense.columns / 2);
  if (job.sums.lo && !job.dense.lo && are_dummies && has_few_levels) {
    Index first = 0;
    for (; first + 2 * kLanes <= job.dense.rows; first += 2 * kLanes)
      add_rows_to_levels<2>(job, first);
    if (first < job.dense.rows) add_rows_to_levels<1>(job, first);
    return;
  }
  if (job.sums.lo) {
    return job.entries.values ? add_entries_as<Exact, false>(job)
                              : add_entries_as<Exact, true>(job);
  }
  job.entries.values ? add_entries_as<Doubles, false>(job) : add_entries_as<Doubles, true>(job);
}

// Counts are exact in float64, but not beside other terms: the caller says which a table holds.
template <bool AreCounts, Pairing Kind>
void add_pairs_as(const EntryPairs job) {
  const EntryList left = job.left, right = Kind == Pairing::all ? job.right : job.left;
  const auto cell_of = [&](Index a, Index b) __attribute__((always_inline)) {
    if (Kind == Pairing::triangle) return a <= b ? a + b * (b + 1) / 2 : b + a * (a + 1) / 2;
    return Kind == Pairing::all ? a + b * job.stride : a;
  };
  const auto add = [&](Index i, Index j) __attribute__((always_inline)) {
    const Index cell = cell_of(left.slots[i], right.slots[j]);
    // Two entries of one column stand for their sum, whose square has their product twice.
    const double times =
        Kind == Pairing::triangle && i != j && left.slots[i] == right.slots[j] ? 2 : 1;
    if constexpr (AreCounts) {
      job.hi[cell] += times;
    } else {
      const Extended term = loose_product(entry_value(left, i), entry_value(right, j));
      const Extended sum =
          Extended{job.hi[cell], job.lo[cell]} + Extended{times * term.hi, times * term.lo};
      job.hi[cell] = sum.hi;
      job.lo[cell] = sum.lo;
    }
  };
  if (AreCounts && Kind == Pairing::all && !left.starts && !right.starts) {
    return scatter_rows(
        job.rows, [&](Index row) { return cell_of(left.slots[row], right.slots[row]); },
        [&](Index, Index cell) { job.hi[cell] += 1; });
  }
  if (!left.starts && !right.starts) {
    // A large table is not in cache, and its cells are known well ahead.
    constexpr Index kLookahead = 16;
    for (Index row = 0; row < job.rows; ++row) {
      const Index ahead = least(row + kLookahead, job.rows - 1);
      const Index cell = cell_of(left.slots[ahead], right.slots[ahead]);
      prefetch(job.hi + cell, 0);
      if (!AreCounts) prefetch(job.lo + cell, 0);
      add(row, row);
    }
    return;
  }
  for (Index row = 0; row < job.rows; ++row) {
    const Index begin = first_entry(left, row), end = first_entry(left, row + 1);
    for (Index j = first_entry(right, row), last = first_entry(right, row + 1); j < last; ++j) {
      for (Index i = begin; i < (Kind == Pairing::all ? end : j + 1); ++i) add(i, j);
    }
  }
}

template <bool AreCounts>
void add_pairs_of(const EntryPairs& job) {
  if (job.pairing == Pairing::all) return add_pairs_as<AreCounts, Pairing::all>(job);
  if (job.pairing == Pairing::triangle) return add_pairs_as<AreCounts, Pairing::triangle>(job);
  add_pairs_as<AreCounts, Pairing::diagonal>(job);
}

void add_pairs(const EntryPairs& job) {
  job.lo ? add_pairs_of<false>(job) : add_pairs_of<true>(job);
}

}  // namespace
}  // namespace fast_ols
