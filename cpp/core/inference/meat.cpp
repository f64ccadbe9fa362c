#include "core/inference/meat.hpp"

#include <bit>
#include <stdexcept>

#include "core/solve/judge.hpp"
#include "core/sums/panel_products.hpp"

namespace fast_ols {
namespace {

// From this many columns on, the fit's own pass is quicker than products of single panels.
constexpr Index kManyColumns = 96;

Meat from_panels(const Scoring& scoring, const std::int32_t* codes, Workers& workers) {
  const Index width = scoring.width(), k = scoring.table.targets(), height = scoring.panel_rows();
  const std::vector<Rows> shares = shares_of(scoring.table.all_rows(), width, width * width * k);
  const auto sum_share = [&](Index share, int) {
    Scores scores(scoring);
    std::vector<OuterProducts> sums;
    for (Index t = 0; t < k; ++t) sums.emplace_back(width, scoring.products);
    for (Index first = 0; first < shares[share].count; first += height) {
      if (first % (32 * height) == 0) workers.checkpoint();
      const Rows rows = shares[share].part(first, height);
      scores.read(rows, codes ? 0 : 1);
      if (codes) scores.keep_uncoded(codes + rows.begin, rows.count);
      Upcoming upcoming =
          scores.upcoming(shares[share].part(first + rows.count, height), height * sizeof(double));
      for (Index t = 0; t < k; ++t) {
        sums[t].add(scores.scores(t), std::exchange(upcoming, {}));
      }
    }
    Meat meat{scoring.in_basis, sums[0].noise(), {}, scores.take_lone_rows()};
    for (OuterProducts& sum : sums) meat.products.push_back(sum.total());
    return meat;
  };
  return reduce(workers, std::ssize(shares), sum_share,
                [](Meat& total, const Meat& part) { total.add(part); });
}

// The meat is XᵀX with each row weighted by its squared factor, so the fit's pass can form it.
Meat from_weighted_pass(const Scoring& scoring, const std::int32_t* codes, Workers& workers) {
  // A slab's weights take 8 MB, and its pass outweighs the sweeps over its sums.
  constexpr Index kSlabCells = 1 << 20, kTaskRows = 1 << 13, kSize = sizeof(double);
  const Table& table = scoring.table;
  const Index p = table.features(), k = table.targets(), height = scoring.panel_rows();
  const Index slab_rows = std::min(table.rows(), std::max(kSlabCells / k, 8 * p));
  const Matrix weights(slab_rows, k, Digits::float64);
  Plan plan{scoring.solution.scaling, scoring.products, Missing::drop};
  plan.scaling.centre.resize(p);
  plan.scaling.exponent.resize(p);
  plan.scaling.weight_exponent = 0;
  if (!scoring.split.runs.empty()) plan.precision = Precision::extended;
  Meat meat{false, noise_of(plan.precision, p), std::vector<Matrix>(k), {}};
  if (scoring.options.leverage_power) scoring.leverages();

  for (Index first = 0; first < table.rows(); first += slab_rows) {
    const Rows slab = table.all_rows().part(first, slab_rows);
    const Index step = round_up(std::min(kTaskRows, slab.count / 8) + 1, height);
    std::vector<std::vector<double>> lone_rows(count_steps(slab.count, step));
    PerSlot<Scores> readers(workers, std::ssize(lone_rows));
    workers.for_each(std::ssize(lone_rows), [&](Index task, int slot) {
      Scores& scores = readers.get(slot, scoring);
      for (Index at = task * step; at < std::min(slab.count, (task + 1) * step); at += height) {
        const Rows rows = slab.part(at, height);
        scores.read(rows, codes ? 0 : 1);
        if (codes) scores.keep_uncoded(codes + rows.begin, rows.count);
        const double* roots = scores.design().hi;
        for (Index t = 0; t < k; ++t) {
          const double* factors = scores.factors(t);
          for (Index i = 0; i < rows.count; ++i) weights(at + i, t) = square(roots[i] * factors[i]);
        }
      }
      lone_rows[task] = scores.take_lone_rows();
    });
    for (const auto& some : lone_rows)
      meat.lone_rows.insert(meat.lone_rows.end(), some.begin(), some.end());
    for (Index t = 0; t < k; ++t) {
      Table weighted;
      weighted.add_columns(table, Table::Role::feature, 0, p);
      weighted.add_block(Table::Role::weight, 1);
      weighted.add_piece({table.rows(),
                          {reinterpret_cast<const char*>(weights.column(t)), -first * kSize, kSize,
                           0, Scalar::float64, false}});
      plan.missing = scoring.options.missing;
      const Matrix sums = cross_products(weighted, slab, plan, workers).products;
      const Matrix part = sums.share(sums.block(0, 0, 1 + p, 1 + p));
      if (first == 0) {
        meat.products[t] = part;
      } else {
        kernels().add(meat.products[t], part);
      }
    }
  }
  return meat;
}

}  // namespace

Meat Meat::zeros(bool in_basis, Index size, Index targets) {
  Meat meat{in_basis, 0, {}, {}};
  for (Index t = 0; t < targets; ++t)
    meat.products.push_back(Matrix::zeros(size, size, Digits::extended));
  return meat;
}

void Meat::add(const Meat& other) {
  if (in_basis != other.in_basis || products.size() != other.products.size() ||
      (!products.empty() && products[0].rows != other.products[0].rows)) {
    throw std::invalid_argument("Some batches are sparse and some are dense. Give them one form.");
  }
  noise = std::max(noise, other.noise);
  for (std::size_t t = 0; t < products.size(); ++t) kernels().add(products[t], other.products[t]);
  lone_rows.insert(lone_rows.end(), other.lone_rows.begin(), other.lone_rows.end());
}

Meat Meat::copy() const {
  Meat result = *this;
  for (Matrix& own : result.products) own = Matrix::copy_of(own, Digits::extended);
  return result;
}

OuterProducts::OuterProducts(Index size, Precision precision)
    : precision_(precision), total_(Matrix::zeros(size, size, Digits::extended)) {
  if (precision == Precision::extended) {
    bounds_ = Matrix(size, 1, Digits::float64);
  } else {
    partial_ = Matrix::zeros(size, size, Digits::float64);
  }
}

void OuterProducts::add(const View& rows, Upcoming upcoming) {
  const Index height = longest_panel(precision_, total_.rows);
  for (Index first = 0; first < rows.rows && rows.columns > 0; first += height) {
    const View panel = rows.row_range(first, std::min(height, rows.rows - first));
    const Products<double> job{.left = panel.hi,
                               .right = panel.hi,
                               .rows = panel.rows,
                               .left_columns = panel.columns,
                               .right_columns = panel.columns,
                               .stride = panel.stride,
                               .shape = Shape::upper,
                               .sums = precision_ == Precision::extended ? total_ : partial_,
                               .left_bounds = bounds_.hi,
                               .right_bounds = bounds_.hi,
                               .upcoming = std::exchange(upcoming, {})};
    if (precision_ == Precision::extended) {
      kernels().norm_bounds(panel, bounds_.hi);
      kernels().products_extended(job);
      continue;
    }
    kernels().products_double(job);
    if (++unflushed_ % kPanelsPerFlush == 0) flush(total_, partial_);
  }
}

Matrix OuterProducts::total() {
  if (!partial_.empty()) flush(total_, partial_);
  return total_;
}

double OuterProducts::noise() const {
  return noise_of(precision_, std::min<Index>(total_.rows, 64));
}

std::vector<Rows> shares_of(Rows rows, Index width, Index cells) {
  constexpr Index kMostShares = 32, kMostCells = 1 << 23;
  const Index fewest_rows = std::max({Index{4096}, 8 * width, 2 * cells / (width + 1)});
  const Index most = std::min(rows.count / fewest_rows, kMostCells / (cells + 1));
  const auto count =
      static_cast<Index>(std::bit_floor<std::size_t>(std::clamp<Index>(most, 1, kMostShares)));
  std::vector<Rows> shares;
  const Index step = count_steps(rows.count, count);
  for (Index i = 0; i < count; ++i) shares.push_back(rows.part(i * step, step));
  return shares;
}

Meat row_meat(const Scoring& scoring, const std::int32_t* codes, Workers& workers) {
  const bool is_narrow = scoring.split.runs.empty() && scoring.width() < kManyColumns;
  return (scoring.in_basis || is_narrow || scoring.table.rows() == 0
              ? from_panels
              : from_weighted_pass)(scoring, codes, workers);
}

}  // namespace fast_ols
