#include "core/solve/cholesky.hpp"

#include "core/support/large_products.hpp"

namespace fast_ols {
namespace {

constexpr Index kTileCells = kStrip * kStrip;
// The strips of a task's rows and columns, over this many terms, stay in the second-level cache.
constexpr Index kTerms = 8 * kStrip;
constexpr Index kTaskStrips = 4;

}  // namespace

// A strip of random rows, eliminated along with the matrix. Before column j is divided, they hold
// random sums of the terms c_i·‖x_i‖ of its residual x_j - Σ c_i·x_i. The pivot over their mean
// square is then a Rayleigh quotient of the matrix with a unit diagonal, at no cost in solves.
class Cholesky::Probes {
 public:
  Probes(const View& gram, std::vector<bool> skipped, double largest_inverse_norm)
      : rows(random_start(kStrip, round_up(gram.rows, kStrip))),
        skipped_(std::move(skipped)),
        largest_inverse_norm_(largest_inverse_norm) {
    skipped_.resize(rows.columns, true);
    for (Index j = 0; j < rows.columns; ++j) {
      // Uniform numbers in (-1, 1) have a mean square of a third.
      const double norm = skipped_[j] ? 0 : std::sqrt(3 * gram(j, j) / kStrip);
      for (Index i = 0; i < kStrip; ++i) rows(i, j) *= norm;
    }
  }

  bool accepts(Index j, double pivot) const {
    double terms = 0;
    for (Index i = 0; i < kStrip; ++i) terms += square(rows(i, j));
    return !skipped_[j] && pivot * largest_inverse_norm_ > terms;
  }

  const Matrix rows;

 private:
  std::vector<bool> skipped_;
  double largest_inverse_norm_;
};

// A group of columns at a time, each tile once, from all the columns before it. The task that
// completes the next group's rows goes on to factor their triangle, while the others do the rest.
Cholesky::Cholesky(const View& gram, std::vector<bool> skipped, double largest_inverse_norm,
                   Workers& workers)
    : size_(gram.rows), storage_(kTileCells * strips() * (strips() + 1) / 2, 1, Digits::float64) {
  constexpr Index kManyStrips = 48;
  const Index count = strips(), group = count < kManyStrips ? kTaskStrips / 2 : kTaskStrips;
  Probes probes(gram, std::move(skipped), largest_inverse_norm);
  factor_group(gram, 0, std::min(group, count), probes);
  for (Index first = 0, end = group; end < count; first = end, end += group) {
    workers.for_ranges(count - end, group, [&](Index offset, Index height) {
      const Index top = end + offset;
      for (Index i = top; i < top + height; ++i) load(gram, i, first, end);
      subtract_earlier([&](Index i) { return strip(i); }, top, top + height, 0, first, end);
      for (Index i = top; i < top + height; ++i) {
        for (Index j = first; j < end; ++j) finish_tile(strip(i), first, j);
      }
      if (offset == 0) factor_group(gram, top, top + height, probes);
    });
  }
}

View Cholesky::strip(Index i) const {
  return {storage_.hi + kTileCells * (i * (i + 1) / 2), nullptr, kStrip, (i + 1) * kStrip, kStrip};
}

void Cholesky::load(const View& gram, Index i, Index first, Index end) const {
  const Index row = i * kStrip, column = first * kStrip;
  const Index width = std::min(end * kStrip, size_) - column;
  pack_strip(tile(i, first).hi, gram.block(row, column, std::min(kStrip, size_ - row), width),
             false);
  fill_zero(strip(i).column_range(column + width, end * kStrip - column - width));
}

// Takes what the tiles from `first_term` to `first` explain from tiles [first, end) of some rows.
template <class Strip>
void Cholesky::subtract_earlier(const Strip& strip_of, Index rows, Index rows_end, Index first_term,
                                Index first, Index end) const {
  for (Index term = first_term * kStrip; term < first * kStrip; term += kTerms) {
    const Index terms = std::min(kTerms, first * kStrip - term);
    for (Index i = rows; i < rows_end; ++i) {
      const View row = strip_of(i);
      for (Index j = first; j < std::min(end, row.columns / kStrip); ++j) {
        kernels().multiply_strips(row.column_range(j * kStrip, kStrip), Update::subtract,
                                  row.column(term), strip(j).column(term), terms);
      }
    }
  }
}

// Completes tile j of a row below it, which lacks only the tiles from `first` on.
void Cholesky::finish_tile(const View& row, Index first, Index j) const {
  subtract_earlier([&](Index) { return row; }, 0, 1, first, j, j + 1);
  kernels().substitute_forward(row.column_range(j * kStrip, kStrip), tile(j, j).hi);
}

void Cholesky::factor_group(const View& gram, Index first, Index end, Probes& probes) const {
  const auto strip_of = [&](Index i) { return i < end ? strip(i) : View(probes.rows); };
  for (Index i = first; i < end; ++i) load(gram, i, first, i + 1);
  subtract_earlier(strip_of, first, end + 1, 0, first, end);
  for (Index j = first; j < end; ++j) {
    subtract_earlier(strip_of, j, j + 1, first, j, j + 1);
    subtract_earlier(strip_of, end, end + 1, first, j, j + 1);
    factor_tile(j, probes);
    for (Index i = j + 1; i < end; ++i) finish_tile(strip(i), first, j);
  }
}

void Cholesky::factor_tile(Index j, Probes& probes) const {
  const View triangle = tile(j, j), below = probes.rows.column_range(j * kStrip, kStrip);
  for (Index c = 0; c < kStrip; ++c) {
    // Whole columns are quicker to update than their lower parts.
    for (const View& part : {below, triangle}) {
      multiply_transposed(part.column_range(c, 1), Update::subtract, part.column_range(0, c),
                          triangle.block(c, 0, 1, c));
    }
    const double pivot = triangle(c, c);
    const double inverse = probes.accepts(j * kStrip + c, pivot) ? 1 / std::sqrt(pivot) : 0;
    for (Index i = 0; i < kStrip; ++i) {
      below(i, c) *= inverse;
      triangle(i, c) = i > c ? triangle(i, c) * inverse : 0;
    }
    triangle(c, c) = inverse;
  }
}

void Cholesky::solve(const View& b, const Index* ends) const {
  // The right-hand sides lie along the lanes.
  const Matrix x =
      Matrix::zeros(round_up(b.columns, kernels().lanes), strips() * kStrip, Digits::float64);
  copy_transposed(x.block(0, 0, b.columns, size_), b);
  const Index used =
      ends ? count_steps(*std::max_element(ends, ends + b.columns), kStrip) : strips();
  for (Index i = 0; i < used; ++i) {
    const View part = x.column_range(i * kStrip, kStrip);
    for (Index term = 0; term < i * kStrip; term += kTerms / 2) {
      const Index terms = std::min(kTerms / 2, i * kStrip - term);
      multiply_transposed(part, Update::subtract, x.column_range(term, terms),
                          strip(i).column_range(term, terms));
    }
    kernels().substitute_forward(part, tile(i, i).hi);
  }
  for (Index t = 0; ends && t < b.columns; ++t) {
    for (Index j = ends[t]; j < size_; ++j) x(t, j) = 0;
  }
  for (Index i = used - 1; i >= 0; --i) {
    const View part = x.column_range(i * kStrip, kStrip);
    kernels().substitute_backward(part, tile(i, i).hi);
    multiply(x.column_range(0, i * kStrip), Update::subtract, part,
             strip(i).column_range(0, i * kStrip));
  }
  copy_transposed(b, x.block(0, 0, b.columns, size_));
}

// Eliminates the rows of the identity, as if they stood below the matrix.
void Cholesky::invert_transposed(const View& out, Workers& workers) const {
  const Index count = strips(), width = count * kStrip;
  const Index group = std::clamp<Index>(count / (4 * kTaskStrips), 1, 2 * kTaskStrips);
  PerSlot<Matrix> rooms(workers, count_steps(count, group));
  workers.for_each(count_steps(count, group), [&](Index task, int slot) {
    const Index top = task * group, height = std::min(group, count - top);
    const Matrix& room = rooms.get(slot, kStrip * width, group, Digits::float64);
    const auto strip_of = [&](Index i) {
      return View{room.column(i), nullptr, kStrip, width, kStrip};
    };
    for (Index i = 0; i < height; ++i) {
      fill_zero(strip_of(i).column_range(top * kStrip, width - top * kStrip));
      for (Index r = 0; r < kStrip; ++r) strip_of(i)(r, (top + i) * kStrip + r) = 1;
    }
    for (Index first = top; first < count; first += kTaskStrips) {
      const Index end = std::min(first + kTaskStrips, count);
      workers.checkpoint();
      subtract_earlier(strip_of, 0, height, top, first, end);
      for (Index i = 0; i < height; ++i) {
        for (Index j = first; j < end; ++j) finish_tile(strip_of(i), first, j);
      }
    }
    const Index row = top * kStrip, rows = std::min(height * kStrip, size_ - row);
    fill_zero(out.block(row, 0, rows, row));
    for (Index column = row; column < size_; column += kStrip) {
      for (Index i = 0; i < rows; i += kStrip) {
        copy(out.block(row + i, column, std::min(kStrip, rows - i),
                       std::min(kStrip, size_ - column)),
             strip_of(i / kStrip).column_range(column, kStrip));
      }
    }
  });
}

}  // namespace fast_ols
