// A sparse matrix in compressed rows, read where it lies.
#pragma once

#include <algorithm>
#include <atomic>
#include <stdexcept>

#include "core/data/sparse_columns.hpp"
#include "core/data/table.hpp"

namespace fast_ols {

// A row's columns may come in any order, and those that repeat add up, as in scipy.
template <class Integer>
class CompressedRows : public SparseColumns {
 public:
  // `starts` has rows + 1 entries. `indices` has one for each row of `values`, a single column.
  CompressedRows(Index height, Index width, const Integer* starts, const Integer* indices,
                 Table values)
      : SparseColumns(height, width),
        starts_(starts),
        indices_(indices),
        values_(std::move(values)) {}

  bool is_exclusive() const override { return false; }
  double stored_unit(Index) const override { return values_.stored_unit(0); }

  void list(Rows rows, Entries& out) const override {
    out.rows = rows.count;
    out.starts.resize(rows.count + 1);
    out.remainders.clear();
    Index size = 0;
    for (Index i = 0; i < rows.count; ++i) {
      const Index begin = starts_[rows[i]], end = starts_[rows[i] + 1];
      require(begin >= 0 && begin <= end && end <= values_.rows());
      out.starts[i] = static_cast<std::int32_t>(size);
      size += end - begin;
    }
    require(size <= std::numeric_limits<std::int32_t>::max());
    out.starts[rows.count] = static_cast<std::int32_t>(size);
    out.slots.resize(size);
    out.values.resize(size);
    for (Index i = 0, next; i < rows.count; i = next) {
      next = rows.order ? i + 1 : rows.count;
      while (next < rows.count && rows[next] == rows[next - 1] + 1) ++next;
      copy_entries(starts_[rows[i]], out.starts[i], out.starts[next] - out.starts[i], out);
    }
  }

  // Sorted rows are searched, so that reading a few columns does not cost all the entries.
  void read(Rows rows, Index first, const View& out) const override {
    constexpr Index kFewColumns = 512;
    if (columns() <= kFewColumns || !is_sorted()) return SparseColumns::read(rows, first, out);
    fill_zero(out);
    double cells[kMaxPanelRows];
    for (Index i = 0; i < rows.count; ++i) {
      const Integer* end = indices_ + starts_[rows[i] + 1];
      const Integer* from = std::lower_bound(indices_ + starts_[rows[i]], end, first);
      end = std::lower_bound(from, end, first + out.columns);
      for (Index count; from < end; from += count) {
        count = std::min<Index>(end - from, kMaxPanelRows);
        values_.read({from - indices_, count}, 0, {cells, nullptr, count, 1, count});
        for (Index at = 0; at < count; ++at) out(i, from[at] - first) += cells[at];
      }
    }
  }

 private:
  // And valid. Threads that ask at once find the same answer.
  bool is_sorted() const {
    if (sorted_ >= 0) return sorted_;
    bool sorted = true;
    for (Index i = 0; sorted && i < rows(); ++i) {
      const Index begin = starts_[i], end = starts_[i + 1];
      sorted = begin >= 0 && begin <= end && end <= values_.rows() &&
               std::is_sorted(indices_ + begin, indices_ + end) &&
               (begin == end || (indices_[begin] >= 0 && indices_[end - 1] < columns()));
    }
    sorted_ = sorted;
    return sorted;
  }

  static void require(bool valid) {
    if (!valid) throw std::invalid_argument("The sparse matrix's indices are not valid.");
  }

  void copy_entries(Index from, Index to, Index count, Entries& out) const {
    using Unsigned = std::make_unsigned_t<Integer>;
    const auto limit = static_cast<Unsigned>(columns());
    std::int32_t* slots = out.slots.data() + to;
    Unsigned outside = 0;
    for (Index at = 0; at < count; ++at) {
      outside |= static_cast<Unsigned>(indices_[from + at]) >= limit;
      slots[at] = static_cast<std::int32_t>(indices_[from + at]);
    }
    require(!outside);
    for (Index at = 0; at < count; at += kMaxPanelRows) {
      const Rows some = Rows{from, count}.part(at, kMaxPanelRows);
      values_.read(some, 0, {out.values.data() + to + at, nullptr, some.count, 1, some.count});
    }
  }

  const Integer *starts_, *indices_;
  Table values_;
  mutable std::atomic<int> sorted_ = -1;
};

}  // namespace fast_ols
