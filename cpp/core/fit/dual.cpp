#include "core/fit/dual.hpp"

#include "core/solve/judge.hpp"

namespace fast_ols {
namespace {

// Features summed in one run: the same length as a lane of a panel, and so the same noise.
constexpr Index kBlock = 64;
constexpr Index kSlabCells = 1 << 17;

}  // namespace

Dual::Dual(const Table& table, Rows rows, const Reading& reading, const Model& model,
           Workers& workers)
    : table_(table),
      effort_(reading.effort),
      model_(model),
      workers_(workers),
      data_(table, rows, reading.missing, model.intercept, std::sqrt(model.ridge), workers) {
  if (data_.tally().rows == 0) return;
  for (Index j = 0; j < table.features(); ++j)
    stored_unit_ = std::max(stored_unit_, table.stored_unit(j));
  const Matrix block = data_.make_block(table.targets(), Digits::extended);
  targets_ = block.share(data_.read(table.features(), block));
}

// visit(first feature, its slab of columns)
template <class Visit>
void Dual::for_slabs(Digits digits, const Visit& visit) {
  const Index n = data_.tally().rows, p = table_.features();
  const Index width = std::min(p, round_up(std::max(kSlabCells / n, 4 * kBlock), kBlock));
  const Matrix slab = data_.make_block(width, digits);
  for (Index first = 0; first < p; first += width) {
    const Index count = std::min(width, p - first);
    workers_.for_ranges(count, kBlock, [&](Index j, Index columns) {
      data_.read(first + j, slab.column_range(j, columns));
    });
    visit(first, slab.block(0, 0, n, count));
  }
}

void Dual::form_products(Digits digits) {
  const Index n = data_.tally().rows;
  products_ = Matrix::zeros(n, n, Digits::extended);
  for_slabs(digits, [&](Index, const View& slab) {
    workers_.for_ranges(n, kStrip, [&](Index j, Index count) {
      const Matrix part(n - j, count, digits);
      for (Index c = 0; c < slab.columns; c += kBlock) {
        const View block = slab.block(j, c, n - j, std::min(kBlock, slab.columns - c));
        multiply_transposed(part, Update::assign, block, block.row_range(0, count));
        kernels().add(products_.block(j, j, n - j, count), part);
      }
    });
  });
  mirror_lower(products_);
}

// Takes the weighted mean out of each column, if the model has an intercept.
Matrix Dual::without_mean(const View& columns) const {
  const Matrix result = Matrix::copy_of(columns, Digits::extended);
  if (!model_.intercept) return result;
  const Matrix means = product(transposed(data_.roots()), columns);
  for (Index j = 0; j < means.columns; ++j) means.set(0, j, means.get(0, j) / data_.weight());
  multiply(result, Update::subtract, data_.roots(), means);
  return result;
}

Factorisation Dual::factorise(double ridge, double stored_unit) const {
  const Index n = products_.rows;
  const View roots = data_.roots();
  const Matrix gram = without_mean(transposed(without_mean(products_)));
  double trace = 0, centre_square = 0;
  for (Index i = 0; i < n; ++i) trace += gram(i, i);
  for (Index j = 0; j < table_.features(); ++j) centre_square += square(data_.scaling().centre[j]);
  if (model_.intercept) {
    // Centring leaves the direction √w singular. No right-hand side has a part along it, so any
    // eigenvalue may stand there.
    const Matrix filler = Matrix::copy_of(roots, Digits::extended);
    const Extended size =
        extended((trace > 0 ? trace / static_cast<double>(n) : 1) / data_.weight().hi);
    for (Index i = 0; i < n; ++i) filler.set(i, 0, roots.get(i) * size);
    multiply_transposed(gram, Update::add, roots, filler);
  }
  std::vector<double> tolerance(n);
  for (Index i = 0; i < n; ++i) {
    gram.set(i, i, gram.get(i, i) + extended(ridge));
    const double uncentred = 2 * (products_(i, i) + square(roots(i)) * centre_square);
    tolerance[i] = rank_tolerance(stored_unit, uncentred, std::max(gram(i, i), products_(i, i)));
  }
  return {gram, tolerance, n, workers_};
}

std::optional<Solution> Dual::solve() {
  const Index n = data_.tally().rows, k = table_.targets();
  const double ridge = data_.scaling().scaled_ridge(0, model_.ridge);
  for (const Digits digits : {Digits::float64, Digits::extended}) {
    if (digits == Digits::float64 &&
        (effort_ == Effort::extended || n * table_.features() <= kAlwaysExtendedCells))
      continue;
    form_products(digits);
    const Factorisation factorisation = factorise(ridge, stored_unit_);
    bool independent = true;
    for (Index i = 0; i < n; ++i) independent &= !factorisation.is_dependent(i);
    const double gain = std::max(factorisation.inverse_norm(),
                                 factorisation.inverse_norm(products_.hi, products_.stride + 1));
    // One factor κ beyond the usual κ² turns an error in the slopes' own units into one of D·coef.
    const double error =
        noise_of(Precision::float64, n) * std::sqrt(static_cast<double>(n) * gain) * gain;
    if (!independent || (digits == Digits::float64 && error > kCoefficientTolerance)) continue;

    const Matrix multipliers(n, k, Digits::extended);
    factorisation.solve(multipliers, without_mean(targets_), Matrix::zeros(1, k, Digits::extended));
    Solution solution = to_solution(factorisation, multipliers, digits);
    solution.rank = n - model_.intercept;
    if (ridge > 0) std::fill(solution.status.begin(), solution.status.end(), Status::determined);
    for (Index t = 0; t < k; ++t) {
      solution.by_target(Solution::kRss, t) =
          square(ridge) * dot(multipliers, t, multipliers, t).hi;
    }
    return solution;
  }
  return {};
}

std::optional<Solution> Dual::shorten(const Solution& basic) {
  const Index n = data_.tally().rows, p = table_.features(), k = table_.targets();
  const auto change = [&](Index j) {
    return basic.scaling.exponent[j] - data_.scaling().exponent[j];
  };
  Matrix fitted = Matrix::zeros(n, k, Digits::extended);
  for_slabs(Digits::extended, [&](Index first, const View& slab) {
    for (Index j = first; j < first + slab.columns; ++j) {
      for (Index t = 0; is_independent(basic.status[j]) && t < k; ++t) {
        Extended slope = times_two_to(basic.coef.get(j, t), change(p + t) - change(j));
        multiply(fitted.column_range(t, 1), Update::add, slab.column_range(j - first, 1),
                 view_of(slope));
      }
    }
  });
  fitted = without_mean(fitted);

  // The columns have settled the rank. If it is full, no row may be set aside for its rounding.
  const Factorisation factorisation =
      factorise(0, basic.rank == n - model_.intercept ? 0 : stored_unit_);
  const Matrix multipliers(n, k, Digits::extended);
  factorisation.solve(multipliers, fitted, Matrix::zeros(1, k, Digits::extended));
  const Matrix misfit = Matrix::copy_of(fitted, Digits::extended);
  multiply(misfit, Update::subtract, factorisation.gram(), multipliers);
  for (Index t = 0; t < k; ++t) {
    if (!(dot(misfit, t, misfit, t).hi <= stored_unit_ * dot(fitted, t, fitted, t).hi)) return {};
  }
  Solution solution = to_solution(factorisation, multipliers, Digits::extended);
  solution.rank = basic.rank;
  solution.holds_constant = basic.holds_constant;
  const int weight_change = basic.scaling.weight_exponent - solution.scaling.weight_exponent;
  for (Index t = 0; t < k; ++t) {
    for (const Index row : {Solution::kRss, Solution::kTotalSquare}) {
      solution.by_target.set(
          row, t, times_two_to(basic.by_target.get(row, t), 2 * change(p + t) + weight_change));
    }
  }
  return solution;
}

Solution Dual::to_solution(const Factorisation& factorisation, const View& multipliers,
                           Digits digits) {
  const Index p = table_.features(), k = table_.targets();
  const Matrix balanced = without_mean(multipliers), by_row = transposed(balanced);
  const Matrix slopes = Matrix::zeros(k, p, digits);
  for_slabs(digits, [&](Index first, const View& slab) {
    workers_.for_ranges(slab.columns, kBlock, [&](Index j, Index count) {
      multiply(slopes.column_range(first + j, count), Update::assign, by_row,
               slab.column_range(j, count));
    });
  });

  Solution solution;
  solution.model = model_;
  solution.tally = data_.tally();
  solution.scaling = data_.scaling();
  solution.weight = data_.weight().hi;
  solution.status.assign(p, Status::dependent);
  solution.intercept_determined = false;
  solution.holds_constant = model_.intercept;
  solution.inverse_norm = factorisation.inverse_norm();
  solution.gram = factorisation.gram();
  solution.through_rows = true;
  solution.coef = Matrix::copy_of(transposed(slopes), Digits::extended);
  solution.by_target = Matrix::zeros(Solution::kTargetRows, k, Digits::extended);

  const Matrix residuals = Matrix::copy_of(targets_, Digits::extended),
               centred = without_mean(targets_);
  multiply(residuals, Update::subtract, products_, balanced);
  for (Index t = 0; t < k; ++t) {
    solution.by_target.set(Solution::kTotalSquare, t, dot(centred, t, centred, t));
    if (!model_.intercept) continue;
    solution.by_target.set(Solution::kLevel, t,
                           dot(data_.roots(), 0, residuals, t) / data_.weight());
  }
  return solution;
}

}  // namespace fast_ols
