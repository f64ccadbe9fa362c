#include "core/inference/sandwich.hpp"

#include <bit>
#include <stdexcept>

#include "core/fit/accumulate.hpp"
#include "core/solve/judge.hpp"

namespace fast_ols {
namespace {

// Columns whose serial sums run side by side, so that no add waits for the one before.
constexpr Index kInterleaved = 4;

std::vector<Meat> empty_meat(const Solution& solution, const Basis& basis) {
  std::vector<Meat> meat;
  for (Index t = 0; t < solution.targets(); ++t) meat.emplace_back(basis.size());
  return meat;
}

void add_meat(std::vector<Meat>& total, const std::vector<Meat>& part) {
  for (std::size_t t = 0; t < total.size(); ++t) total[t].add(part[t]);
}

// Passing scores between cores is slow. So while sums are small, the rows fall into shares that
// each have sums of their own, of so many cells, and stay on one thread.
std::vector<Rows> shares_of(const Table& table, const Basis& basis, Index cells) {
  constexpr Index kMostShares = 32, kMostCells = 1 << 20;
  const Index fewest_rows =
      std::max({Index{4096}, 64 * basis.size(), 2 * cells / (basis.size() + 1)});
  const Index most = std::min(table.rows() / fewest_rows, kMostCells / (cells + 1));
  const Index count = std::bit_floor<std::size_t>(std::clamp<Index>(most, 1, kMostShares));
  std::vector<Rows> shares;
  const Index step = count_steps(table.rows(), count);
  for (Index i = 0; i < count; ++i) shares.push_back(table.all_rows().part(i * step, step));
  return shares;
}

// visit(rows, target, their scores, the source of those)
template <class Visit>
void for_scores(const Table& table, Rows share, const Solution& solution, const Basis& basis,
                const Scoring& scoring, int halves, Workers& workers, const Visit& visit) {
  // One thread's slab stays in its cache. A shared one has work for all the threads.
  const Index slab_cells = share.count < table.rows() ? 1 << 15 : 1 << 18;
  Scores scores(table, solution, basis, scoring, slab_cells);
  for (Index first = 0; first < share.count; first += scores.slab_rows()) {
    const Rows rows = share.part(first, scores.slab_rows());
    for (Index t = 0; t < solution.targets(); ++t) {
      workers.checkpoint();
      visit(rows, t, scores.compute(rows, t, halves, workers), scores.copies());
    }
  }
}

// Rows go in order, and each column has one thread, so the bits do not depend on the threads.
void scatter(const View& sums, const std::int32_t* codes, const View& values, Workers& workers) {
  workers.for_ranges(values.columns, kInterleaved, [&](Index first, Index count) {
    const View to = sums.column_range(first, count), from = values.column_range(first, count);
    for (Index i = 0; i < from.rows; ++i) {
      if (codes[i] < 0) continue;
      if (count == kInterleaved) {
        for (Index j = 0; j < kInterleaved; ++j) to(codes[i], j) += from(i, j);
      } else {
        for (Index j = 0; j < count; ++j) to(codes[i], j) += from(i, j);
      }
    }
  });
}

}  // namespace

void Meat::add_rows(const View& rows, Workers& workers) {
  Table table;
  table.add_matrix(Table::Role::feature, rows);
  const auto products = [&](Precision precision) {
    const Plan plan{.scaling = Scaling(rows.columns), .precision = precision};
    const Matrix sums = cross_products(table, table.all_rows(), plan, workers).products;
    return sums.share(sums.block(1, 1, rows.columns, rows.columns));
  };
  if (!needs_extended_ && rows.rows > rows.columns &&
      rows.rows * rows.columns > kAlwaysExtendedCells) {
    const Matrix rounded = products(Precision::float64);
    if (can_absorb(rounded, workers)) return kernels().add(sum_, rounded);
    needs_extended_ = true;
  }
  kernels().add(sum_, products(Precision::extended));
}

// The sum only grows, so one look at it covers many later rows.
bool Meat::can_absorb(const View& products, Workers& workers) {
  const Index size = sum_.rows;
  const auto is_allowed = [&] {
    return std::equal(rounded_.begin(), rounded_.end(), allowance_.begin(), std::less_equal{});
  };
  for (Index j = 0; j < size; ++j) rounded_[j] += products(j, j);
  if (is_allowed()) return true;
  const Matrix whole = Matrix::copy_of(sum_, Digits::extended);
  kernels().add(whole, products);
  mirror_upper(whole);
  const Factorisation factorisation(whole, std::vector<double>(size), size, workers);
  const double error = noise_of(Precision::float64, size) * error_growth(whole) *
                       std::max(1.0, factorisation.inverse_norm());
  for (Index j = 0; j < size; ++j) {
    allowance_[j] = factorisation.is_dependent(j) ? 0 : whole(j, j) * kCoefficientTolerance / error;
  }
  return is_allowed();
}

Matrix Meat::in_basis() const {
  const Matrix whole = Matrix::copy_of(sum_, Digits::extended);
  mirror_upper(whole);
  return whole;
}

Matrix Meat::covariance(const Basis& basis, Workers& workers) const {
  const Matrix& outer = basis.parameters();
  const Matrix middle = in_basis(), result(outer.rows, outer.rows, Digits::extended);
  workers.for_ranges(outer.rows, 8, [&](Index j, Index count) {
    const Matrix half(middle.rows, count, Digits::extended);
    multiply_transposed(half, Update::assign, middle, outer.row_range(j, count));
    multiply(result.block(0, j, j + count, count), Update::assign, outer.row_range(0, j + count),
             half);
  });
  mirror_upper(result);
  return result;
}

std::vector<Meat> row_meat(const Table& table, const Solution& solution, const Basis& basis,
                           const Scoring& scoring, Workers& workers) {
  const auto shares = shares_of(table, basis, basis.size() * basis.size() * solution.targets());
  const auto sum_share = [&](Index share, int) {
    std::vector<Meat> meat = empty_meat(solution, basis);
    for_scores(table, shares[share], solution, basis, scoring, 1, workers,
               [&](Rows, Index t, const View& scores, const double*) {
                 meat[t].add_rows(scores, workers);
               });
    return meat;
  };
  return reduce(workers, std::ssize(shares), sum_share, add_meat);
}

std::vector<Meat> sum_by_cluster(const Table& table, const Solution& solution, const Basis& basis,
                                 const Scoring& scoring, std::span<const Clustering> clusterings,
                                 Workers& workers) {
  struct Part {
    std::vector<Matrix> own;  // none if it adds to the clusterings' sums
    std::vector<View> sums;
    std::vector<Meat> lone;
  };
  Index cells = basis.size() * basis.size() * solution.targets();
  for (const Clustering& one : clusterings) cells += one.sums.rows * one.sums.columns;
  const auto shares = shares_of(table, basis, cells);
  // Changing coordinates is linear, so it can wait for the sums where float64 rows would do.
  Scoring own = scoring;
  own.in_basis =
      shares.size() == 1 || clusterings.size() > 1 || solution.row_digits() == Digits::extended;
  const Index width = own.in_basis ? basis.size() : 1 + table.features();
  const auto sum_share = [&](Index share, int) {
    Part part{{}, {}, empty_meat(solution, basis)};
    for (const auto& [codes, sums] : clusterings) {
      const bool direct = share == 0 && own.in_basis;
      if (!direct)
        part.own.push_back(
            Matrix::zeros(sums.rows, 1 + solution.targets() * width, Digits::float64));
      part.sums.push_back(direct ? sums : part.own.back());
    }
    const auto visit = [&](Rows rows, Index t, const View& scores, const double* copies) {
      const std::int32_t* codes = nullptr;
      for (std::size_t c = 0; c < clusterings.size(); ++c) {
        codes = clusterings[c].codes + rows.begin;
        const View sums = part.sums[c];
        scatter(sums.column_range(1 + t * scores.columns, scores.columns), codes, scores, workers);
        for (Index i = 0; t == 0 && i < rows.count; ++i) {
          if (codes[i] >= 0) sums(codes[i], 0) += copies[i] > 0;
        }
      }
      const auto is_lone = [](std::int32_t code) { return code < 0; };
      if (std::none_of(codes, codes + rows.count, is_lone)) return;
      for (Index i = 0; i < rows.count; ++i) {
        if (!is_lone(codes[i])) fill_zero(scores.row_range(i, 1));
      }
      part.lone[t].add_rows(scores, workers);
    };
    for_scores(table, shares[share], solution, basis, own, 0, workers, visit);
    return part;
  };
  const auto add_part = [](Part& total, const Part& part) {
    add_meat(total.lone, part.lone);
    for (std::size_t c = 0; c < total.sums.size(); ++c) {
      const View to = total.sums[c], from = part.sums[c];
      for (Index j = 0; j < to.columns; ++j) {
        for (Index i = 0; i < to.rows; ++i) to(i, j) += from(i, j);
      }
    }
  };
  const Part whole = reduce(workers, std::ssize(shares), sum_share, add_part);
  if (own.in_basis) return whole.lone;
  const View to = clusterings[0].sums, from = whole.sums[0];
  for (Index g = 0; g < to.rows; ++g) to(g, 0) += from(g, 0);
  for (Index t = 0; t < solution.targets(); ++t) {
    multiply(to.column_range(1 + t * basis.size(), basis.size()), Update::add,
             from.column_range(1 + t * width, width), basis.to_unit());
  }
  return whole.lone;
}

NeweyWest::NeweyWest(const Solution& solution, const Basis& basis, const Scoring& scoring,
                     Index lags)
    : solution_(solution),
      basis_(basis),
      scoring_(scoring),
      length_(lags + 1),
      moving_sums_(std::max<Index>(1024, (1 << 18) / (basis.size() + 1)), basis.size(),
                   Digits::float64),
      meat_(empty_meat(solution, basis)) {
  for (Index t = 0; t < solution.targets(); ++t) {
    windows_.push_back({Matrix::zeros(length_ + 1, basis.size(), Digits::float64)});
  }
}

void NeweyWest::add(const Table& table, Workers& workers) {
  std::vector<Step> steps;
  const auto visit = [&](Rows rows, Index t, const View& scores, const double* copies) {
    for (Index i = 0; i < rows.count; ++i) {
      const double whole = scoring_.frequency ? std::round(copies[i]) : copies[i];
      if (std::abs(copies[i] - whole) > kCountRounding * copies[i]) {
        throw std::invalid_argument("cov=\"HAC\" needs frequency weights that are whole numbers.");
      }
      // Once its copies fill the window, further ones repeat the same moving sum.
      const auto entering = static_cast<Index>(std::min(whole, static_cast<double>(length_)));
      for (Index copy = 1; copy <= entering; ++copy) {
        steps.push_back(
            {i, copy < length_ ? 1 : std::sqrt(whole - static_cast<double>(length_) + 1)});
        if (std::ssize(steps) == moving_sums_.rows) advance(t, scores, steps, workers);
      }
    }
    advance(t, scores, steps, workers);
  };
  for_scores(table, table.all_rows(), solution_, basis_, scoring_, 2, workers, visit);
}

void NeweyWest::advance(Index target, const View& scores, std::vector<Step>& steps,
                        Workers& workers) {
  Window& window = windows_[target];
  const View recent = window.recent, out = moving_sums_.row_range(0, std::ssize(steps));
  workers.for_each(out.columns, [&](Index j, int) {
    double sum = recent(length_, j);
    for (Index i = 0, slot = window.oldest; i < out.rows; ++i) {
      const double entering = steps[i].row < 0 ? 0 : scores(steps[i].row, j);
      sum += entering - std::exchange(recent(slot, j), entering);
      out(i, j) = sum * steps[i].scale;
      if (++slot == length_) slot = 0;
    }
    recent(length_, j) = sum;
  });
  window.oldest = (window.oldest + out.rows) % length_;
  meat_[target].add_rows(out, workers);
  steps.clear();
}

std::vector<Meat> NeweyWest::finish(Workers& workers) {
  for (Index t = 0; t < solution_.targets(); ++t) {
    for (Index left = length_ - 1; left > 0; left -= moving_sums_.rows) {
      std::vector<Step> steps(std::min(left, moving_sums_.rows), {-1, 1});
      advance(t, {}, steps, workers);
    }
  }
  return meat_;
}

}  // namespace fast_ols
