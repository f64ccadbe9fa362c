#include "core/sandwich.hpp"

#include <stdexcept>

#include "core/cross_products.hpp"

namespace fast_ols {
namespace {

// Columns whose serial sums run side by side, so that no add waits for the one before.
constexpr Index kInterleaved = 4;

std::vector<Meat> empty_meat(const Solution& solution, const Basis& basis) {
  std::vector<Meat> meat;
  for (Index t = 0; t < solution.targets(); ++t) meat.emplace_back(basis.size());
  return meat;
}

// visit(rows, target, their scores, the source of those)
template <class Visit>
void for_scores(const Table& table, const Solution& solution, const Basis& basis,
                const Scoring& scoring, int halves, Workers& workers, const Visit& visit) {
  Scores scores(table, solution, basis, scoring);
  for (Index first = 0; first < table.rows(); first += scores.slab_rows()) {
    const Rows rows = table.all_rows().part(first, scores.slab_rows());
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
  const Plan plan{.frame = Frame(rows.columns), .precision = Precision::extended};
  const Sums sums = cross_products(table, table.all_rows(), plan, workers);
  kernels().add(sum_, sums.products.block(1, 1, rows.columns, rows.columns));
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
  std::vector<Meat> meat = empty_meat(solution, basis);
  for_scores(
      table, solution, basis, scoring, 1, workers,
      [&](Rows, Index t, const View& scores, const double*) { meat[t].add_rows(scores, workers); });
  return meat;
}

std::vector<Meat> sum_by_cluster(const Table& table, const Solution& solution, const Basis& basis,
                                 const Scoring& scoring, std::span<const Clustering> clusterings,
                                 Workers& workers) {
  std::vector<Meat> lone = empty_meat(solution, basis);
  const auto visit = [&](Rows rows, Index t, const View& scores, const double* copies) {
    const std::int32_t* codes = nullptr;
    for (const Clustering& clustering : clusterings) {
      codes = clustering.codes + rows.begin;
      scatter(clustering.sums.column_range(1 + t * scores.columns, scores.columns), codes, scores,
              workers);
      for (Index i = 0; t == 0 && i < rows.count; ++i) {
        if (codes[i] >= 0) clustering.sums(codes[i], 0) += copies[i] > 0;
      }
    }
    const auto is_lone = [](std::int32_t code) { return code < 0; };
    if (std::none_of(codes, codes + rows.count, is_lone)) return;
    for (Index i = 0; i < rows.count; ++i) {
      if (!is_lone(codes[i])) fill_zero(scores.row_range(i, 1));
    }
    lone[t].add_rows(scores, workers);
  };
  for_scores(table, solution, basis, scoring, 0, workers, visit);
  return lone;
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
      if (std::abs(copies[i] - whole) > 1e-14 * copies[i]) {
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
  for_scores(table, solution_, basis_, scoring_, 2, workers, visit);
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
