#include "core/inference/moving_sums.hpp"

#include <stdexcept>

namespace fast_ols {
namespace {

// Takes one target's scores in order, and adds up the products of their moving sums.
class MovingSums {
 public:
  MovingSums(Index width, Index lags, Precision precision)
      : lags_(lags),
        recent_(lags + round_up(std::max<Index>(lags, 256), kRowMultiple), width, Digits::float64),
        sums_(recent_.rows - lags, width, Digits::float64),
        products_(width, precision) {}

  void push(const View& scores, Upcoming upcoming = {}) {
    for (Index done = 0; done < scores.rows;) {
      const Index count = std::min(scores.rows - done, recent_.rows - held_);
      copy(recent_.row_range(held_, count), scores.row_range(done, count));
      held_ += count;
      done += count;
      if (held_ == recent_.rows) add_windows(std::exchange(upcoming, {}));
    }
  }

  // Once a row's copies fill the window, further ones repeat the same moving sum.
  void push_copies(const View& score, double copies) {
    const double whole = std::round(copies), length = static_cast<double>(lags_ + 1);
    if (std::abs(copies - whole) > kCountRounding * copies) {
      throw std::invalid_argument("cov=\"HAC\" needs frequency weights that are whole numbers.");
    }
    for (double copy = 0; copy < std::min(whole, length); ++copy) push(score);
    if (whole <= length) return;
    const View repeated = sums_.row_range(0, kRowMultiple);
    fill_zero(repeated);
    for (Index j = 0; j < score.columns; ++j)
      repeated(0, j) = score(0, j) * length * std::sqrt(whole - length);
    products_.add(repeated);
  }

  void append_to(Meat& meat) {
    add_windows({});
    meat.noise = products_.noise();
    meat.products.push_back(products_.total());
    meat.heads.push_back(head_);
    meat.tails.push_back(Matrix::copy_of(recent_.row_range(0, held_), Digits::float64));
  }

 private:
  void add_windows(Upcoming upcoming) {
    if (head_.empty())
      head_ = Matrix::copy_of(recent_.row_range(0, std::min(held_, lags_)), Digits::float64);
    const Index count = held_ - lags_;
    if (count <= 0) return;
    const View out = sums_.row_range(0, round_up(count, kRowMultiple));
    fill_zero(out.row_range(count, out.rows - count));
    // Several columns run side by side, so that no add waits for the one before.
    constexpr Index kInterleaved = 4;
    for (Index first = 0; first < out.columns; first += kInterleaved) {
      const double* from[kInterleaved];
      double *to[kInterleaved], sum[kInterleaved] = {};
      for (Index c = 0; c < kInterleaved; ++c) {
        const Index j = std::min(first + c, out.columns - 1);
        from[c] = recent_.column(j);
        to[c] = out.column(j);
        for (Index i = 0; i <= lags_; ++i) sum[c] += from[c][i];
        to[c][0] = sum[c];
      }
      for (Index i = 1; i < count; ++i) {
        for (Index c = 0; c < kInterleaved; ++c)
          to[c][i] = sum[c] += from[c][i + lags_] - from[c][i - 1];
      }
    }
    products_.add(out, upcoming);
    for (Index j = 0; j < out.columns; ++j) {
      std::copy(recent_.column(j) + count, recent_.column(j) + held_, recent_.column(j));
    }
    held_ = lags_;
  }

  Index lags_, held_ = 0;
  Matrix recent_, sums_, head_;
  OuterProducts products_;
};

Matrix stacked(const View& above, const View& below) {
  const Matrix both(above.rows + below.rows, above.columns, Digits::float64);
  copy(both.row_range(0, above.rows), above);
  copy(both.row_range(above.rows, below.rows), below);
  return both;
}

template <class Share>
Meat over_shares(Rows rows, Index width, Index targets, Index lags, Workers& workers,
                 const Share& of_share) {
  const std::vector<Rows> shares = shares_of(rows, width, width * targets * (width + 4 * lags));
  return reduce(
      workers, std::ssize(shares), [&](Index share, int) { return of_share(shares[share]); },
      [&](Meat& earlier, const Meat& later) { join_windows(earlier, later, lags); });
}

}  // namespace

Meat window_meat(const Scoring& scoring, Rows rows, Index lags, Workers& workers) {
  const Index k = scoring.table.targets(), height = scoring.panel_rows();
  return over_shares(rows, scoring.width(), k, lags, workers, [&](Rows share) {
    Scores scores(scoring);
    std::vector<MovingSums> sums;
    for (Index t = 0; t < k; ++t) sums.emplace_back(scoring.width(), lags, scoring.products);
    for (Index first = 0; first < share.count; first += height) {
      if (first % (32 * height) == 0) workers.checkpoint();
      const Rows some = share.part(first, height);
      scores.read(some, 2);
      const double* copies = scores.copies();
      const Upcoming upcoming =
          scores.upcoming(share.part(first + some.count, height), kPieceBytes);
      for (Index t = 0; t < k; ++t) {
        const View own = scores.scores(t);
        fetch_share(upcoming, kPieceBytes, t, t + 1, k);
        for (Index i = 0; i < some.count;) {
          const Index end =
              std::find_if(copies + i, copies + some.count, [](double c) { return c != 1; }) -
              copies;
          sums[t].push(own.row_range(i, end - i));
          if (end < some.count) sums[t].push_copies(own.row_range(end, 1), copies[end]);
          i = end + 1;
        }
      }
    }
    Meat meat{scoring.in_basis, 0, {}, scores.take_lone_rows()};
    for (MovingSums& sum : sums) sum.append_to(meat);
    return meat;
  });
}

Meat window_meat(const std::vector<Table>& sums, Rows rows, bool in_basis, Index lags,
                 Workers& workers) {
  const Index width = sums[0].features();
  return over_shares(rows, width, std::ssize(sums), lags, workers, [&](Rows share) {
    Meat meat{in_basis, 0, {}, {}};
    const Matrix panel(kMaxPanelRows, width, Digits::float64);
    for (const Table& table : sums) {
      MovingSums moving(width, lags, Precision::extended);
      for (Index first = 0; first < share.count; first += panel.rows) {
        workers.checkpoint();
        const Rows some = share.part(first, panel.rows);
        table.read(some, 0, panel.row_range(0, some.count));
        moving.push(panel.row_range(0, some.count));
      }
      moving.append_to(meat);
    }
    return meat;
  });
}

void join_windows(Meat& earlier, const Meat& later, Index lags) {
  earlier.add(later);
  for (std::size_t t = 0; t < earlier.products.size(); ++t) {
    MovingSums border(earlier.products[t].rows, lags, Precision::extended);
    border.push(stacked(earlier.tails[t], later.heads[t]));
    Meat across;
    border.append_to(across);
    kernels().add(earlier.products[t], across.products[0]);
    const Matrix head = stacked(earlier.heads[t], later.heads[t]);
    const Matrix tail = stacked(earlier.tails[t], later.tails[t]);
    const Index kept = std::min(lags, head.rows);
    earlier.heads[t] = head.share(head.row_range(0, kept));
    earlier.tails[t] = tail.share(tail.row_range(tail.rows - kept, kept));
  }
}

Meat close_windows(const Meat& meat, Index lags) {
  const Index width = meat.products[0].rows;
  Meat before = Meat::zeros(meat.in_basis, width, std::ssize(meat.products));
  before.heads.assign(meat.products.size(), Matrix::zeros(lags, width, Digits::float64));
  before.tails = before.heads;
  const Meat after = before.copy();
  join_windows(before, meat, lags);
  join_windows(before, after, lags);
  return before;
}

}  // namespace fast_ols
