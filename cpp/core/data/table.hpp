// A view of the user's [X y weights], however it is laid out, typed and chunked.
#pragma once

#include <vector>

#include "core/data/computed.hpp"

namespace fast_ols {

// Consecutive rows of a block. Row 0 of its cells is the piece's first row.
struct Piece {
  Index rows;
  Cells values;
  Cells mask{};  // Absent if its data is null. A true byte marks a missing cell, as does a 0 bit.
};

// How coarsely a dtype rounds, for the rank decision.
double stored_unit_of(Scalar type);

class Table {
 public:
  enum class Role { feature, target, weight };

  Table();

  // Columns are added from left to right: features, then targets, then at most one of weights.
  // Each block's pieces follow it from top to bottom, and must come to the same number of rows.
  void add_block(Role role, Index columns);
  void add_piece(Piece piece);
  void add_matrix(Role role, const View& values);
  void add_computed(Role role, std::shared_ptr<const ComputedColumns> columns);
  void add_columns(const Table& from, Role role, Index first, Index count);
  // The last block was computed from values that were rounded this coarsely.
  void set_stored_unit(double unit) { blocks_.back().stored_unit = unit; }
  bool is_rectangular() const;

  // Joins the last two blocks if they are neighbours in one row-major array, as the columns of a
  // DataFrame may be: the kernels then read each cache line once.
  void join_neighbours();

  // A table with only the listed features.
  Table with_features(const std::vector<Index>& features) const;

  Index rows() const { return rows_; }
  Rows all_rows() const { return {0, rows_}; }
  Index features() const { return counts_[0]; }
  Index targets() const { return counts_[1]; }
  bool weighted() const { return counts_[2] > 0; }
  Index columns() const { return features() + targets(); }  // Also the index of the weights.

  // How coarsely a column's dtype rounds, for the rank decision.
  double stored_unit(Index column) const;

  // out(i, j) = (cell(rows[i], first + j) - centre[j]) * factor[i], and NaN where masked.
  void read(Rows rows, Index first, const double* centre, const double* factor,
            const View& out) const;
  void read(Rows rows, Index first, const View& out) const;

  // The same with the remainders of computed columns in `out.lo`, which is zero for the others.
  void read_exact(Rows rows, Index first, const View& out) const;
  // The same less centre[j]. If `out` has a `lo`, nothing is rounded.
  void read_exact(Rows rows, Index first, const double* centre, const View& out) const;
  bool has_remainders() const { return has_remainders_; }

  // The runs of features whose entries can be listed, each with its first feature.
  std::vector<std::pair<Index, const SparseColumns*>> sparse_features() const;

  // out(j, i) = cell(rows[i], first + j), for consecutive rows. No side exceeds kMaxPanelRows.
  void read_transposed(Rows rows, Index first, const View& out) const;

  // Adds a combination of consecutive rows and columns, which start here, to `sum.out`.
  void combine(Index first_row, Index first_column, const Combination& sum) const;

  // Appends the memory that `read` would touch, in pieces of `piece_bytes`, if it is dense enough.
  void list_memory(Rows rows, Index first, Index count, Index piece_bytes,
                   std::vector<const char*>& pieces) const;

 private:
  struct Block {
    Index first_column, columns, first_piece, end_piece;
    double stored_unit = 0;  // Zero leaves it to the dtype.
    // In place of pieces: some of its columns, from `first_computed` on.
    std::shared_ptr<const ComputedColumns> computed{};
    Index first_computed = 0;
  };
  struct Placed : Piece {
    Index first_row;
  };

  const Block* block_of(Index column) const;
  const Placed& piece_of(const Block& block, Index row) const;

  template <class Visit>
  void for_blocks(Index first, Index count, const Visit& visit) const;

  void read_plain(Rows rows, Index first, const double* centre, const double* factor,
                  const View& out) const;
  template <class Plain, class Precise>
  void for_kinds(Index first, Index count, const Plain& plain, const Precise& precise) const;

  template <class Visit>
  void for_pieces(Rows rows, Index first, Index count, const Visit& visit) const;

  template <class Visit>
  static void for_computed_pieces(const Block& block, Rows rows, Index skipped, Index taken,
                                  const Visit& visit);

  std::vector<Block> blocks_;
  std::vector<Placed> pieces_;
  Index counts_[3] = {};
  Index rows_ = 0;
  bool has_remainders_ = false;
};

}  // namespace fast_ols
