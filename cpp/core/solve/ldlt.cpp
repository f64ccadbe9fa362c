#include "core/solve/ldlt.hpp"

namespace fast_ols {
namespace {

// Columns factored together. A tile of this many stays in the first-level cache in the update.
constexpr Index kBlock = 48;
// Substitution within a block goes one row at a time, so its blocks are smaller.
constexpr Index kSubstitutionBlock = 16;

}  // namespace

Ldlt::Ldlt(const View& gram, RankRule rule, Workers& workers)
    : factors_(Matrix::copy_of(gram, Digits::extended)),
      inverse_pivots_(gram.rows, 1, Digits::extended) {
  const Index size = gram.rows;
  const Matrix scaled(size, std::min(kBlock, size),
                      Digits::extended);  // the block's columns of L·D
  for (Index first = 0; first < size; first += kBlock) {
    const Index width = std::min(kBlock, size - first), rest = first + width;
    factor_block(first, scaled.column_range(0, width), rule);
    workers.for_ranges(size - rest, kBlock, [&](Index offset, Index count) {
      const Index j = rest + offset;
      multiply_transposed(factors_.block(j, j, size - j, count), Update::subtract,
                          factors_.block(j, first, size - j, width),
                          scaled.block(j, 0, count, width));
    });
  }
  mirror_lower(factors_);
}

void Ldlt::factor_block(Index first, const View& scaled, RankRule& rule) {
  const Index size = factors_.rows;
  for (Index done = 0; done < scaled.columns; ++done) {
    const Index j = first + done, below = size - j - 1;
    multiply_transposed(factors_.block(j, j, size - j, 1), Update::subtract,
                        factors_.block(j, first, size - j, done), scaled.block(j, 0, 1, done));
    const bool dependent = rule.is_dependent(factors_, j, pivot(j));
    inverse_pivots_.set(j, 0, dependent ? Extended{} : extended(1) / factors_.get(j, j));
    const View column = factors_.block(j + 1, j, below, 1);
    const View undivided = scaled.block(j + 1, done, below, 1);
    copy(undivided, column);
    multiply(column, Update::assign, undivided, inverse_pivots_.row_range(j, 1));
  }
}

void Ldlt::solve(const View& b) const {
  const Index size = factors_.rows;
  for (Index first = 0; first < size; first += kSubstitutionBlock) {
    const Index end = std::min(first + kSubstitutionBlock, size);
    for (Index j = first; j + 1 < end; ++j) {
      multiply(b.row_range(j + 1, end - j - 1), Update::subtract,
               factors_.block(j + 1, j, end - j - 1, 1), b.row_range(j, 1));
    }
    multiply(b.row_range(end, size - end), Update::subtract,
             factors_.block(end, first, size - end, end - first), b.row_range(first, end - first));
  }
  for (Index j = 0; j < size; ++j) {
    multiply(b.row_range(j, 1), Update::assign, inverse_pivots_.row_range(j, 1), b.row_range(j, 1));
  }
  back_substitute(b);
}

void Ldlt::back_substitute(const View& b) const {
  for (Index end = b.rows; end > 0; end -= kSubstitutionBlock) {
    const Index first = std::max<Index>(0, end - kSubstitutionBlock);
    for (Index j = end - 1; j > first; --j) {
      multiply(b.row_range(first, j - first), Update::subtract,
               factors_.block(first, j, j - first, 1), b.row_range(j, 1));
    }
    multiply(b.row_range(0, first), Update::subtract, factors_.block(0, first, first, end - first),
             b.row_range(first, end - first));
  }
}

}  // namespace fast_ols
