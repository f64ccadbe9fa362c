#include "core/effects/level_sums.hpp"

#include <Eigen/Core>
#include <bit>

#include "core/support/tolerances.hpp"

namespace fast_ols {
namespace {

constexpr Index kHeight = 256;

template <class L>
FAST_OLS_INLINE L row_of(const View& panel, Index i) {
  return L::made([&](int j) { return typename L::Two{panel(i, 2 * j), panel(i, 2 * j + 1)}; });
}

template <class L>
void add_rows(const View panel, const std::int32_t* codes, L* sums) {
  for (Index i = 0; i < panel.rows; ++i) sums[codes[i]] += row_of<L>(panel, i);
}

// The same, without waiting for a store when rows of one level follow each other.
template <class L>
void add_runs(const View panel, const std::int32_t* codes, L* sums) {
  for (Index i = 0; i < panel.rows;) {
    const std::int32_t code = codes[i];
    L sum = row_of<L>(panel, i);
    for (++i; i < panel.rows && codes[i] == code; ++i) sum += row_of<L>(panel, i);
    sums[code] += sum;
  }
}

bool has_runs(const std::int32_t* codes, Index count) {
  const Index looked_at = std::min<Index>(count, 33);
  Index changes = 0;
  for (Index i = 1; i < looked_at; ++i) changes += codes[i] != codes[i - 1];
  return 4 * changes <= looked_at;
}

void add_exactly(const View& panel, const std::int32_t* codes, const View& sums) {
  for (Index i = 0; i < panel.rows; ++i) {
    for (Index j = 0; j < panel.columns; ++j) {
      sums.set(j, codes[i], sums.get(j, codes[i]) + panel.get(i, j));
    }
  }
}

// Adds up norms whose squares may lie outside float64's range.
class Norm {
 public:
  void add(const double* values, const double* weights, Index count) {
    const Eigen::Map<const Eigen::ArrayXd> x(values, count), w(weights, weights ? count : 0);
    const double square = weights ? (x.square() * w).sum() : x.square().sum();
    if (square >= kSmallestSquare && square <= kLargestSquare) {
      squares_ += square;
    } else if (std::isnan(square) && !x.allFinite()) {
      rest_ = kNan;
    } else if ((x != 0).any()) {
      const Eigen::VectorXd rooted = weights ? Eigen::VectorXd(x * w.sqrt()) : Eigen::VectorXd(x);
      rest_ = std::hypot(rest_, rooted.stableNorm());
    }
  }
  double value() const { return std::hypot(std::sqrt(squares_), rest_); }

 private:
  double squares_ = 0, rest_ = 0;
};

void weigh(const View& panel, const double* weights) {
  for (Index j = 0; j < panel.columns; ++j) {
    double* values = panel.column(j);
    for (Index i = 0; !panel.lo && i < panel.rows; ++i) values[i] *= weights[i];
    for (Index i = 0; panel.lo && i < panel.rows; ++i) {
      panel.set(i, j, panel.get(i, j) * extended(weights[i]));
    }
  }
}

// Rows fall into shares with sums of their own, while those are small beside the rows. A factor
// that the rows are sorted by needs none, since shares then end where its levels do.
struct Shares {
  std::vector<Index> ends;
  Index sorted = -1;

  Shares(const Factors& factors, Index columns) {
    constexpr Index kMostShares = 16, kFewestCells = 1 << 16, kRowsPerLevel = 16;
    const Index rows = factors.rows, largest = factors.largest();
    const std::int32_t* codes = factors[largest].codes;
    std::int32_t descents = 0;
    for (Index i = 1; i < rows; ++i) descents |= codes[i] < codes[i - 1];
    if (!descents) sorted = largest;
    Index levels = 1;
    for (Index f = 0; f < factors.count(); ++f) levels += f == sorted ? 0 : factors[f].levels;
    const Index most = std::min(rows * columns / kFewestCells, rows / (kRowsPerLevel * levels));
    const Index count = std::bit_floor<std::size_t>(std::clamp<Index>(most, 1, kMostShares));
    for (Index share = 1; share < count; ++share) {
      const Index end = rows * share / count;
      ends.push_back(descents ? end : std::upper_bound(codes, codes + rows, codes[end]) - codes);
    }
    ends.push_back(rows);
  }

  Index count() const { return std::ssize(ends); }
  Rows rows(Index share) const {
    const Index first = share ? ends[share - 1] : 0;
    return {first, ends[share] - first};
  }
};

}  // namespace

LevelTable::LevelTable(std::vector<Index> sizes, Index columns, Digits digits, Workers& workers)
    : sizes_(std::move(sizes)), starts_{0}, columns_(columns) {
  for (Index size : sizes_) starts_.push_back(starts_.back() + size);
  const Index fewest_blocks = count_steps(columns, 8);
  const Index width = round_up(count_steps(columns, fewest_blocks), 2);
  entries_ = Matrix(width, count_steps(columns, width) * (starts_.back() + 1), digits);
  const Index cells = width * entries_.columns;
  const View flat{entries_.hi, entries_.lo, cells, 1, cells};
  workers.for_ranges(cells, 1 << 18,
                     [&](Index first, Index count) { fill_zero(flat.row_range(first, count)); });
}

void LevelTable::add(const LevelTable& part, const std::vector<const std::int32_t*>& places) const {
  for (Index block = 0; block < blocks(); ++block) {
    for (Index f = 0; f < std::ssize(sizes_); ++f) {
      const View to = levels(block, f), from = part.levels(block, f);
      for (Index level = 0; level < from.columns; ++level) {
        const Index place = places.empty() ? level : places[f][level];
        for (Index j = 0; !to.lo && j < to.rows; ++j) to(j, place) += from(j, level);
        for (Index j = 0; to.lo && j < to.rows; ++j) {
          to.set(j, place, to.get(j, place) + from.get(j, level));
        }
      }
    }
  }
}

LevelSums sum_by_level(const Table& table, const Factors& factors, std::span<const double> weights,
                       const std::vector<double>& centre, Digits digits, Workers& workers) {
  const Index columns = table.columns();
  const Shares shares(factors, columns);
  std::vector<LevelTable> tables{{factors.sizes(), columns, digits, workers}};
  std::vector<Index> own_sizes = factors.sizes();
  if (shares.sorted >= 0) own_sizes[shares.sorted] = 0;
  while (std::ssize(tables) < shares.count())
    tables.emplace_back(own_sizes, columns, digits, workers);
  std::vector<double> norms(shares.count() * columns);

  // The columns of a task leave the bits alone. Few tasks read a row-major table fewer times.
  const Index width = tables[0].width(), blocks = tables[0].blocks();
  const Index together = shares.count() >= workers.slots(blocks * shares.count()) ? 4 : 1;
  const Index strips = count_steps(blocks, together);
  workers.for_each(shares.count() * strips, [&](Index task, int) {
    const Index share = task / strips, first = task % strips * together * width;
    const Index count = std::min(together * width, columns - first);
    const Matrix storage = Matrix::zeros(kHeight, round_up(count, width), digits);
    std::vector<Norm> own_norms(count);
    std::vector<const char*> pieces;
    const Rows all = shares.rows(share);
    for (Index done = 0; done < all.count; done += kHeight) {
      if (done % (256 * kHeight) == 0) workers.checkpoint();
      const Rows rows = all.part(done, kHeight);
      const View panel = storage.block(0, 0, rows.count, count);
      table.read_exact(rows, first, &centre[first], panel);
      pieces.clear();
      table.list_memory(all.part(done + kHeight, kHeight), first, count, kPieceBytes, pieces);
      const Upcoming next{pieces.data(), std::ssize(pieces)};
      const Index steps = count + factors.count() * round_up(count, width);
      Index fetched = 0;
      const auto fetch = [&](Index more) {
        fetch_share(next, kPieceBytes - kCacheLine, fetched, fetched + more, steps);
        fetched += more;
      };
      const double* w = weights.empty() ? nullptr : &weights[rows.begin];
      for (Index i = 0; w && i < rows.count; ++i) {
        if (w[i] == 0) fill_zero(panel.row_range(i, 1));
      }
      for (Index j = 0; j < count; ++j) {
        fetch(1);
        own_norms[j].add(panel.column(j), w, rows.count);
      }
      if (w) weigh(panel, w);
      for (Index f = 0; f < factors.count(); ++f) {
        const LevelTable& sums = tables[f == shares.sorted ? 0 : share];
        const std::int32_t* codes = factors[f].codes + rows.begin;
        const bool runs = has_runs(codes, rows.count);
        for (Index j = 0; j < count; j += width) {
          const View part = storage.block(0, j, rows.count, width);
          const Index block = (first + j) / width;
          fetch(width);
          if (part.lo) {
            add_exactly(part, codes, sums.levels(block, f));
            continue;
          }
          with_lanes(width, [&]<class L>(L) {
            (runs ? add_runs<L> : add_rows<L>)(part, codes, sums.lanes<L>(block, f));
          });
        }
      }
    }
    for (Index j = 0; j < count; ++j) norms[share * columns + first + j] = own_norms[j].value();
  });

  for (Index share = 1; share < shares.count(); ++share) {
    tables[0].add(tables[share], {});
    for (Index j = 0; j < columns; ++j) norms[j] = std::hypot(norms[j], norms[share * columns + j]);
  }
  norms.resize(columns);
  return {tables[0], norms};
}

}  // namespace fast_ols
