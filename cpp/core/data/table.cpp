#include "core/data/table.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <tuple>
#include <utility>

#include "core/support/tolerances.hpp"

namespace fast_ols {
namespace {

constexpr std::array<double, kMaxPanelRows> kZeros{};
constexpr std::array<double, kMaxPanelRows> kOnes = [] {
  std::array<double, kMaxPanelRows> ones{};
  for (double& one : ones) one = 1;
  return ones;
}();

Cells moved(Cells cells, Index rows, Index columns) {
  cells.offset += rows * cells.row_stride + columns * cells.column_stride;
  return cells;
}

void apply_mask(const Cells& mask, const Index* order, const View& out) {
  const double missing = mask.type == Scalar::bit ? 0 : 1;
  double flags[kMaxPanelRows];
  for (Index j = 0; j < out.columns; ++j) {
    kernels().pack(moved(mask, 0, j), order, kZeros.data(), kOnes.data(),
                   {flags, nullptr, out.rows, 1, out.rows});
    auto* values = out.column(j);
    for (Index i = 0; i < out.rows; ++i) {
      values[i] = flags[i] == missing ? kNan : values[i];
    }
  }
}

}  // namespace

double stored_unit_of(Scalar type) {
  switch (type) {
    case Scalar::float32: return kStoredSingleUnit;
    case Scalar::float16: return kStoredHalfUnit;
    default: return kStoredDoubleUnit;
  }
}

Table::Table() {
  blocks_.reserve(3);
  pieces_.reserve(3);
}

void Table::add_block(Role role, Index columns) {
  const Index first = counts_[0] + counts_[1] + counts_[2];
  blocks_.push_back({first, columns, std::ssize(pieces_), std::ssize(pieces_)});
  counts_[static_cast<int>(role)] += columns;
}

void Table::add_piece(Piece piece) {
  if (piece.rows == 0) return;
  Block& block = blocks_.back();
  const bool is_first = block.end_piece == block.first_piece;
  const Index first_row = is_first ? 0 : pieces_.back().first_row + pieces_.back().rows;
  pieces_.push_back({piece, first_row});
  ++block.end_piece;
  rows_ = std::max(rows_, first_row + piece.rows);
}

void Table::add_matrix(Role role, const View& values) {
  constexpr Index kSize = sizeof(double);
  add_block(role, values.columns);
  add_piece({values.rows,
             {reinterpret_cast<const char*>(values.hi), 0, kSize, values.stride * kSize,
              Scalar::float64, false}});
}

void Table::add_computed(Role role, std::shared_ptr<const ComputedColumns> columns) {
  add_block(role, columns->columns());
  rows_ = std::max(rows_, columns->rows());
  has_remainders_ |= columns->has_remainders();
  blocks_.back().computed = std::move(columns);
}

void Table::join_neighbours() {
  if (blocks_.size() < 2 || blocks_[blocks_.size() - 2].first_piece + 2 != std::ssize(pieces_))
    return;
  Block &left = blocks_[blocks_.size() - 2], &right = blocks_.back();
  if (left.computed || right.computed || left.stored_unit != right.stored_unit) return;
  Piece &first = pieces_[pieces_.size() - 2], &second = pieces_.back();
  const Cells &a = first.values, &b = second.values;
  const auto form = [](const Piece& p) {
    return std::tuple(p.rows, p.values.offset, p.values.row_stride, p.values.type,
                      p.values.byte_swapped, p.mask.data);
  };
  const auto gap = static_cast<Index>(std::bit_cast<std::uintptr_t>(b.data) -
                                      std::bit_cast<std::uintptr_t>(a.data));
  const Index step = left.columns == 1 ? gap : a.column_stride;
  if (right.columns != 1 || right.first_piece + 1 != right.end_piece ||
      form(first) != form(second) || first.mask.data || a.type == Scalar::bit ||
      gap != left.columns * step || gap <= 0 || gap >= a.row_stride) {
    return;
  }
  first.values.column_stride = step;
  ++left.columns;
  blocks_.pop_back();
  pieces_.pop_back();
}

bool Table::is_rectangular() const {
  return counts_[2] <= 1 && std::all_of(blocks_.begin(), blocks_.end(), [&](const Block& block) {
           if (block.computed) return block.computed->rows() == rows_;
           if (block.end_piece == block.first_piece) return rows_ == 0;
           const Placed& last = pieces_[block.end_piece - 1];
           return last.first_row + last.rows == rows_;
         });
}

const Table::Block* Table::block_of(Index column) const {
  return std::partition_point(blocks_.data(), blocks_.data() + blocks_.size(),
                              [&](const Block& b) { return b.first_column + b.columns <= column; });
}

const Table::Placed& Table::piece_of(const Block& block, Index row) const {
  return *std::partition_point(&pieces_[block.first_piece], &pieces_[block.end_piece - 1],
                               [&](const Placed& p) { return p.first_row + p.rows <= row; });
}

// visit(block, first column within the block, columns)
template <class Visit>
void Table::for_blocks(Index first, Index count, const Visit& visit) const {
  for (const Block* block = block_of(first); count > 0; ++block) {
    const Index skipped = first - block->first_column;
    const Index taken = std::min(count, block->columns - skipped);
    visit(*block, skipped, taken);
    first += taken;
    count -= taken;
  }
}

void Table::add_columns(const Table& from, Role role, Index first, Index count) {
  from.for_blocks(first, count, [&](const Block& block, Index skipped, Index taken) {
    add_block(role, taken);
    blocks_.back().stored_unit = block.stored_unit;
    blocks_.back().computed = block.computed;
    blocks_.back().first_computed = block.first_computed + skipped;
    rows_ = from.rows_;
    has_remainders_ |= block.computed && block.computed->has_remainders();
    for (Index i = block.first_piece; i < block.end_piece; ++i) {
      const Piece& piece = from.pieces_[i];
      add_piece({piece.rows, moved(piece.values, 0, skipped), moved(piece.mask, 0, skipped)});
    }
  });
}

Table Table::with_features(const std::vector<Index>& chosen) const {
  Table result;
  for (Index feature : chosen) result.add_columns(*this, Role::feature, feature, 1);
  result.add_columns(*this, Role::target, features(), targets());
  result.add_columns(*this, Role::weight, columns(), counts_[2]);
  return result;
}

double Table::stored_unit(Index column) const {
  const Block& block = *block_of(column);
  if (block.stored_unit) return block.stored_unit;
  if (block.computed) {
    return block.computed->stored_unit(block.first_computed + column - block.first_column);
  }
  if (block.first_piece == block.end_piece) return kStoredDoubleUnit;
  return stored_unit_of(pieces_[block.first_piece].values.type);
}

std::vector<std::pair<Index, const SparseColumns*>> Table::sparse_features() const {
  std::vector<std::pair<Index, const SparseColumns*>> runs;
  for (const Block& block : blocks_) {
    if (block.first_column < features() && block.computed && block.computed->sparse() &&
        block.columns == block.computed->columns() && block.columns > 0) {
      runs.emplace_back(block.first_column, block.computed->sparse());
    }
  }
  return runs;
}

// Computed cells pass through a small buffer, and are then read like any array.
template <class Visit>
void Table::for_computed_pieces(const Block& block, Rows rows, Index skipped, Index taken,
                                const Visit& visit) {
  constexpr Index kCells = 1 << 14, kSize = sizeof(double);
  if (rows.count == 0 || taken == 0) return;
  const Index height = std::min(rows.count, kMaxPanelRows);
  const Matrix buffer(height, std::min(taken, kCells / height), Digits::float64);
  const Cells cells{reinterpret_cast<const char*>(buffer.hi),
                    0,
                    kSize,
                    buffer.stride * kSize,
                    Scalar::float64,
                    false};
  for (Index i = 0; i < rows.count; i += height) {
    const Rows some = rows.part(i, height);
    for (Index j = 0; j < taken; j += buffer.columns) {
      const Index width = std::min(buffer.columns, taken - j);
      block.computed->read(some, block.first_computed + skipped + j,
                           buffer.block(0, 0, some.count, width));
      visit(Piece{some.count, cells}, i, j, width);
    }
  }
}

// visit(the cells of a rectangle, their order if any, its first row and column among those asked
// for, and its width)
template <class Visit>
void Table::for_pieces(Rows rows, Index first, Index count, const Visit& visit) const {
  for_blocks(first, count, [&](const Block& block, Index skipped, Index taken) {
    const Index column = block.first_column + skipped - first;
    if (block.computed) {
      return for_computed_pieces(block, rows, skipped, taken,
                                 [&](const Piece& piece, Index i, Index j, Index width) {
                                   visit(piece, nullptr, i, column + j, width);
                                 });
    }
    for (Index done = 0, run; done < rows.count; done += run) {
      const Placed& piece = piece_of(block, rows[done]);
      const Index end_row = piece.first_row + piece.rows;
      run = rows.count - done;
      if (!rows.order) {
        run = std::min(run, end_row - rows[done]);
      } else if (piece.rows != rows_) {
        const Index* next = rows.order + rows.begin + done;
        const auto outside = [&](Index row) { return row < piece.first_row || row >= end_row; };
        run = std::find_if(next, next + run, outside) - next;
      }
      const Index* order = rows.order ? rows.order + rows.begin + done : nullptr;
      const Index row = (order ? 0 : rows[done]) - piece.first_row;
      visit(Piece{run, moved(piece.values, row, skipped), moved(piece.mask, row, skipped)}, order,
            done, column, taken);
    }
  });
}

void Table::read_plain(Rows rows, Index first, const double* centre, const double* factor,
                       const View& out) const {
  for_pieces(rows, first, out.columns,
             [&](const Piece& piece, const Index* order, Index i, Index j, Index width) {
               const View part = out.block(i, j, piece.rows, width);
               kernels().pack(piece.values, order, centre + j, factor + i, part);
               if (piece.mask.data) apply_mask(piece.mask, order, part);
             });
}

// Splits some columns into runs. Both get the run's place among those columns and its width, and
// precise(…, the columns with remainders that it lies in, its place there).
template <class Plain, class Precise>
void Table::for_kinds(Index first, Index count, const Plain& plain, const Precise& precise) const {
  Index done = 0;
  for_blocks(first, has_remainders_ ? count : 0,
             [&](const Block& block, Index skipped, Index taken) {
               if (!block.computed || !block.computed->has_remainders()) return;
               const Index column = block.first_column + skipped - first;
               if (column > done) plain(done, column - done);
               precise(column, taken, *block.computed, block.first_computed + skipped);
               done = column + taken;
             });
  if (count > done) plain(done, count - done);
}

void Table::read(Rows rows, Index first, const double* centre, const double* factor,
                 const View& out) const {
  if (!has_remainders_) return read_plain(rows, first, centre, factor, out);
  const auto plain = [&](Index j, Index width) {
    read_plain(rows, first + j, centre + j, factor, out.block(0, j, rows.count, width));
  };
  const auto precise = [&](Index j, Index width, const ComputedColumns& columns, Index place) {
    const View part = out.block(0, j, rows.count, width).rounded();
    columns.read_centred(rows, place, centre + j, part);
    if (!std::memcmp(factor, kOnes.data(), rows.count * sizeof(double))) return;
    for (Index c = 0; c < width; ++c) {
      double* values = part.column(c);
      for (Index i = 0; i < rows.count; ++i) values[i] *= factor[i];
    }
  };
  for_kinds(first, out.columns, plain, precise);
}

void Table::read_transposed(Rows rows, Index first, const View& out) const {
  for_pieces(rows, first, out.rows, [&](Piece piece, const Index*, Index i, Index j, Index width) {
    for (Cells* cells : {&piece.values, &piece.mask})
      std::swap(cells->row_stride, cells->column_stride);
    const View part = out.block(j, i, width, piece.rows);
    kernels().pack(piece.values, nullptr, kZeros.data(), kOnes.data(), part);
    if (piece.mask.data) apply_mask(piece.mask, nullptr, part);
  });
}

void Table::combine(Index first_row, Index first_column, const Combination& sum) const {
  if (has_remainders_) {
    const Matrix panel(std::min(sum.rows, kMaxPanelRows), sum.columns, Digits::float64);
    const View coef{const_cast<double*>(sum.coef), nullptr, sum.columns, 1, sum.columns};
    for (Index i = 0; i < sum.rows; i += panel.rows) {
      const View part = panel.row_range(0, std::min(panel.rows, sum.rows - i));
      read_exact({first_row + i, part.rows}, first_column, sum.centre, part);
      multiply({sum.out + i, nullptr, part.rows, 1, part.rows}, Update::add, part, coef);
    }
    return;
  }
  for_pieces({first_row, sum.rows}, first_column, sum.columns,
             [&](const Piece& piece, const Index*, Index i, Index j, Index width) {
               kernels().combine(piece.values,
                                 {sum.out + i, piece.rows, width, sum.centre + j, sum.coef + j});
               for (Index done = 0; piece.mask.data && done < piece.rows; done += kMaxPanelRows) {
                 const Index height = std::min(kMaxPanelRows, piece.rows - done);
                 apply_mask(moved(piece.mask, done, 0), nullptr,
                            View{sum.out + i + done, nullptr, height, width, 0});
               }
             });
}

void Table::read(Rows rows, Index first, const View& out) const {
  read_exact(rows, first, out.rounded());
}

void Table::read_exact(Rows rows, Index first, const View& out) const {
  const auto plain = [&](Index begin, Index count) {
    for (Index j = begin; j < begin + count; j += kMaxPanelRows) {
      const View part = out.block(0, j, rows.count, std::min(kMaxPanelRows, begin + count - j));
      read_plain(rows, first + j, kZeros.data(), kOnes.data(), part);
      if (part.lo) fill_zero(part.remainders());
    }
  };
  const auto precise = [&](Index j, Index width, const ComputedColumns& columns, Index place) {
    columns.read(rows, place, out.block(0, j, rows.count, width));
  };
  for_kinds(first, out.columns, plain, precise);
}

void Table::read_exact(Rows rows, Index first, const double* centre, const View& out) const {
  const auto plain = [&](Index begin, Index count) {
    const View part = out.block(0, begin, rows.count, count);
    if (!out.lo) return read_plain(rows, first + begin, centre + begin, kOnes.data(), part);
    read(rows, first + begin, part);
    for (Index j = 0; j < count; ++j) {
      for (Index i = 0; i < rows.count; ++i) {
        const Extended shifted = exact_sum(part(i, j), -centre[begin + j]);
        part.set(i, j, {shifted.hi, std::isnan(shifted.lo) ? 0 : shifted.lo});
      }
    }
  };
  const auto precise = [&](Index j, Index width, const ComputedColumns& columns, Index place) {
    columns.read_centred(rows, place, centre + j, out.block(0, j, rows.count, width));
  };
  for_kinds(first, out.columns, plain, precise);
}

void Table::list_memory(Rows rows, Index first, Index count, Index piece_bytes,
                        std::vector<const char*>& pieces) const {
  if (rows.order || rows.count <= 0) return;
  // Sparser data than this would spend the requests on cache lines that nobody reads.
  constexpr Index kWidestStep = 16;
  for_blocks(first, count, [&](const Block& block, Index skipped, Index taken) {
    if (block.computed) {
      return block.computed->list_memory(rows, block.first_computed + skipped, taken, piece_bytes,
                                         pieces);
    }
    const Placed& piece = piece_of(block, rows.begin);
    const Cells cells = moved(piece.values, rows.begin - piece.first_row, skipped);
    const Index height = std::min(rows.count, piece.first_row + piece.rows - rows.begin);
    const auto list_runs = [&](Index runs, Index spacing, Index length, Index step) {
      const char* start = cells.data + cells.offset + std::min<Index>(0, (length - 1) * step);
      for (Index run = 0; run < runs; ++run) {
        for (Index at = 0; at < length * std::abs(step); at += piece_bytes) {
          pieces.push_back(start + run * spacing + at);
        }
      }
    };
    if (cells.type == Scalar::bit) return;
    const Index down = std::abs(cells.row_stride), across = std::abs(cells.column_stride);
    if (down <= kWidestStep && (taken == 1 || down < across)) {
      list_runs(taken, cells.column_stride, height, cells.row_stride);
    } else if (down <= kWidestStep * taken) {
      list_runs(1, 0, height, cells.row_stride);
    } else if (across <= kWidestStep && 2 * taken * across >= piece_bytes) {
      list_runs(height, cells.row_stride, taken, cells.column_stride);
    }
  });
}

}  // namespace fast_ols
