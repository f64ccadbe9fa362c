#include "core/support/large_products.hpp"

namespace fast_ols {
namespace {

// The left strips of a task, 440 KB, stay in the second-level cache.
constexpr Index kTaskRows = 12 * kStrip;
// A task with fewer multiply-adds than this is not worth a thread.
constexpr Index kLeastTaskWork = 1 << 20;

// An operand seen as lines of terms: the rows of a left one, or the columns of a right one.
class Lines {
 public:
  Lines(const Operand& operand, bool is_right)
      : operand_(operand), across_(operand.is_transposed != is_right) {}

  Index terms() const { return across_ ? operand_.rows : operand_.columns; }
  bool lie_in_columns() const { return across_; }

  View block(Index line, Index lines, Index term, Index count) const {
    return across_ ? operand_.block(term, line, count, lines)
                   : operand_.block(line, term, lines, count);
  }

  // Narrows [begin, end) to the terms at which these lines may not be zero.
  void trim(Index line, Index lines, Index& begin, Index& end) const {
    if (operand_.nonzero == Part::whole) return;
    if ((operand_.nonzero == Part::upper) == across_) {
      end = std::min(end, line + lines);
    } else {
      begin = std::max(begin, line);
    }
  }

 private:
  const Operand& operand_;
  bool across_;
};

struct Product {
  View result;
  Update update;
  Lines left, right;
  Part wanted;

  // The terms from [begin, end) that a block of the result needs. There may be none.
  std::pair<Index, Index> needed(Index i, Index height, Index j, Index width, Index begin,
                                 Index end) const {
    if ((wanted == Part::upper && i >= j + width) || (wanted == Part::lower && j >= i + height))
      return {0, 0};
    left.trim(i, height, begin, end);
    right.trim(j, width, begin, end);
    return {begin, end};
  }

  // Returns what is then left to do to the block.
  Update start(const View& block) const {
    if (update != Update::assign) return update;
    fill_zero(block);
    return Update::add;
  }

  void by_strips(Index row, Index height, Index column, Index width, const View& room) const;
  void in_place(Index row, Index height, Index column, Index width) const;
};

// `room` has a column for each left strip, and one more for a right strip.
void Product::by_strips(Index row, Index height, Index column, Index width,
                        const View& room) const {
  const Update rest = start(result.block(row, column, height, width));
  double* right_strip = room.column(room.columns - 1);
  for (Index term = 0; term < left.terms(); term += kTermsPerRun) {
    const Index count = std::min(kTermsPerRun, left.terms() - term);
    const auto is_needed = [&](Index j, Index columns) {
      const auto [begin, end] = needed(row, height, j, columns, term, term + count);
      return begin < end;
    };
    if (!is_needed(column, width)) continue;
    for (Index i = 0; i < height; i += kStrip) {
      pack_strip(room.column(i / kStrip),
                 left.block(row + i, std::min(kStrip, height - i), term, count),
                 left.lie_in_columns());
    }
    for (Index j = column; j < column + width; j += kStrip) {
      const Index columns = std::min(kStrip, column + width - j);
      if (!is_needed(j, columns)) continue;
      pack_strip(right_strip, right.block(j, columns, term, count), right.lie_in_columns());
      for (Index i = 0; i < height; i += kStrip) {
        const View tile = result.block(row + i, j, std::min(kStrip, height - i), columns);
        const auto [begin, end] = needed(row + i, tile.rows, j, columns, term, term + count);
        if (begin >= end) continue;
        const Index skipped = (begin - term) * kStrip;
        kernels().multiply_strips(tile, rest, room.column(i / kStrip) + skipped,
                                  right_strip + skipped, end - begin);
      }
    }
  }
}

// For double-double, whose arithmetic hides the strides, and for results too thin to repay packing.
void Product::in_place(Index row, Index height, Index column, Index width) const {
  // The hardware follows this many columns at once. A wide result reuses them from the cache.
  const Index step = width < kStrip ? 16 : 64;
  const View block = result.block(row, column, height, width);
  const Update rest = start(block);
  for (Index term = 0; term < left.terms(); term += step) {
    const auto [begin, end] =
        needed(row, height, column, width, term, std::min(term + step, left.terms()));
    if (begin >= end) continue;
    const View a = left.block(row, height, begin, end - begin);
    const Matrix turned = left.lie_in_columns() ? transposed(a) : Matrix{};
    kernels().multiply({block, rest, turned.empty() ? a : turned,
                        right.block(column, width, begin, end - begin), !right.lie_in_columns()});
  }
}

// visit(a block on or above the diagonal, its first row, its first column), threaded.
template <class Visit>
void for_upper_blocks(const View& square, Workers& workers, const Visit& visit) {
  constexpr Index kBlock = 64;
  const Index size = square.rows, blocks = count_steps(size, kBlock);
  const auto visit_column = [&](Index task, int) {
    const Index j = (blocks - 1 - task) * kBlock;
    for (Index i = 0; i <= j; i += kBlock) {
      visit(square.block(i, j, std::min(kBlock, size - i), std::min(kBlock, size - j)), i, j);
    }
  };
  if (blocks > 2) return workers.for_each(blocks, visit_column);
  for (Index task = 0; task < blocks; ++task) visit_column(task, 0);
}

void mirror_block(const View& symmetric, const View& upper, Index i, Index j, Part from) {
  const View lower = symmetric.block(j, i, upper.columns, upper.rows);
  if (i == j) return from == Part::upper ? mirror_upper(upper) : mirror_lower(upper);
  from == Part::upper ? copy_transposed(lower, upper) : copy_transposed(upper, lower);
}

}  // namespace

void pack_strip(double* strip, const View& from, bool transpose) {
  const Index lines = transpose ? from.columns : from.rows;
  const View out{strip, nullptr, kStrip, transpose ? from.rows : from.columns, kStrip};
  if (lines < kStrip) fill_zero(out);
  if (transpose) return copy_transposed(out.row_range(0, lines), from);
  if (lines < kStrip) return copy(out.row_range(0, lines), from);
  kernels().copy_strip(strip, from.hi, from.stride, from.columns);
}

void multiply(const View& result, Update update, const Operand& left, const Operand& right,
              Workers& workers, Part wanted) {
  const Product product{result, update, {left, false}, {right, true}, wanted};
  if (result.rows == 0 || result.columns == 0) return;
  const Index terms = product.left.terms();
  const bool packed = !result.lo && result.columns > 4;

  // Tasks are halved until every thread has several. Their shape changes no sum's order.
  Index height = std::min(packed ? kTaskRows : 2 * kTaskRows, round_up(result.rows, kStrip));
  Index width = std::min((packed ? 40 : 2) * kStrip, round_up(result.columns, kStrip));
  const auto tasks = [&] {
    return count_steps(result.rows, height) * count_steps(result.columns, width);
  };
  const auto work = [&] {
    return height * std::min(width, result.columns) * terms * (packed ? 1 : 16);
  };
  while (packed && work() >= 2 * kLeastTaskWork && std::max(height, width) > 4 * kStrip &&
         tasks() < 8 * workers.slots(result.rows)) {
    Index& longer = width > height ? width : height;
    longer = round_up(longer / 2, kStrip);
  }
  // Here a block's bounds trim its terms, so the shape depends on the matrices alone.
  while (!packed && work() >= 2 * kLeastTaskWork && height > 4 * kStrip && tasks() < 8) {
    height = round_up(height / 2, kStrip);
  }

  PerSlot<Matrix> rooms(workers, tasks());
  const Index row_tasks = count_steps(result.rows, height);
  workers.for_each(tasks(), [&](Index task, int slot) {
    // With upper triangles, the last columns take longest.
    const Index order = tasks() - 1 - task;
    const Index i = order % row_tasks * height, j = order / row_tasks * width;
    const Index rows = std::min(height, result.rows - i);
    const Index columns = std::min(width, result.columns - j);
    if (!packed) return product.in_place(i, rows, j, columns);
    product.by_strips(i, rows, j, columns,
                      rooms.get(slot, kStrip * std::min(terms, kTermsPerRun), height / kStrip + 1,
                                Digits::float64));
  });
}

void add_and_mirror(const View& symmetric, const View& a, const View& b, Workers& workers) {
  for_upper_blocks(symmetric, workers, [&](const View& block, Index i, Index j) {
    multiply_transposed(block, Update::add, a.row_range(i, block.rows),
                        b.row_range(j, block.columns));
    mirror_block(symmetric, block, i, j, Part::upper);
  });
}

void mirror(const View& symmetric, Part from, Workers& workers) {
  for_upper_blocks(symmetric, workers, [&](const View& block, Index i, Index j) {
    mirror_block(symmetric, block, i, j, from);
  });
}

}  // namespace fast_ols
