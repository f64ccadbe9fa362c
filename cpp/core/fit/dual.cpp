#include "core/fit/dual.hpp"

#include "core/solve/judge.hpp"
#include "core/support/large_products.hpp"

namespace fast_ols {
namespace {

// With fewer rows, an extended X·Xᵀ costs no more than refinement does.
constexpr Index kFewestRefinedRows = 48;
constexpr int kMostReadings = 4;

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

void Dual::form_gram(Digits digits) {
  const Index n = data_.tally().rows;
  gram_ = {};
  gram_ = row_products(data_, digits, workers_);
  mirror(gram_, Part::upper, workers_);
  squares_.resize(n);
  for (Index i = 0; i < n; ++i) squares_[i] = gram_(i, i);
  if (model_.intercept) {
    // With r = √w, centring adds r·uᵀ + u·rᵀ for some u.
    const View roots = data_.roots();
    const Matrix image(n, 1, Digits::extended), sides(n, 3, Digits::extended);
    multiply(image, Update::assign, gram_, roots, workers_);
    const Extended weight = data_.weight(), along = dot(roots, 0, image, 0) / weight;
    Extended trace = -along;
    for (Index i = 0; i < n; ++i) trace = trace + gram_.get(i, i);
    // It leaves the direction r singular. No right-hand side has a part along it, so any
    // eigenvalue may stand there, and the mean of the others changes neither extreme.
    const double filler =
        n > 1 && trace.hi > 0 ? trace.hi / static_cast<double>(n - 1) : model_.ridge == 0;
    const Extended half = times_two_to(along + extended(filler), -1) / weight;
    for (Index i = 0; i < n; ++i) {
      sides.set(i, 0, roots.get(i));
      sides.set(i, 1, half * roots.get(i) - image.get(i) / weight);
      sides.set(i, 2, roots.get(i));
    }
    add_and_mirror(gram_, sides.column_range(0, 2), sides.column_range(1, 2), workers_);
  }
  diagonal_ = Matrix::copy_of({gram_.hi, gram_.lo, 1, n, gram_.stride + 1}, Digits::extended);
}

// Takes the weighted mean out of each column, if the model has an intercept.
Matrix Dual::without_mean(const View& columns) const {
  return model_.intercept ? less_mean(columns) : Matrix::copy_of(columns, Digits::extended);
}

Matrix Dual::less_mean(const View& columns) const {
  const Matrix result = Matrix::copy_of(columns, Digits::extended);
  const Matrix means = product(transposed(data_.roots()), columns);
  for (Index j = 0; j < means.columns; ++j) means.set(0, j, means.get(0, j) / data_.weight());
  multiply(result, Update::subtract, data_.roots(), means);
  return result;
}

Factorisation Dual::factorise(double ridge, double stored_unit, bool provisional) const {
  const Index n = gram_.rows;
  double centre_square = 0;
  for (Index j = 0; j < table_.features(); ++j) centre_square += square(data_.scaling().centre[j]);
  std::vector<double> tolerance(n);
  for (Index i = 0; i < n; ++i) {
    gram_.set(i, i, diagonal_.get(0, i) + extended(ridge));
    const double uncentred = 2 * (squares_[i] + square(data_.roots()(i)) * centre_square);
    tolerance[i] = rank_tolerance(stored_unit, uncentred, std::max(gram_(i, i), squares_[i]));
  }
  return {gram_, tolerance, n, workers_, {.provisional = provisional}};
}

Matrix Dual::multipliers_for(const Factorisation& factorisation, const View& targets) const {
  const Matrix multipliers(targets.rows, targets.columns, Digits::extended);
  factorisation.solve(multipliers, without_mean(targets),
                      Matrix::zeros(1, targets.columns, Digits::extended), Digits::extended,
                      &workers_);
  return multipliers;
}

// One step against the rows themselves, in extended precision.
void Dual::refine(const View& multipliers, const Factorisation& factorisation, double ridge) {
  const Matrix balanced = without_mean(multipliers);
  const Matrix slopes(table_.features(), multipliers.columns, Digits::extended);
  const Matrix residuals = fitted_rows(data_, slopes, &balanced, workers_);
  for (Index t = 0; t < residuals.columns; ++t) {
    for (Index i = 0; i < residuals.rows; ++i) {
      residuals.set(
          i, t, targets_.get(i, t) - residuals.get(i, t) - extended(ridge) * balanced.get(i, t));
    }
  }
  kernels().add(multipliers, multipliers_for(factorisation, residuals));
}

std::optional<Solution> Dual::solve() {
  const Index n = data_.tally().rows, k = table_.targets();
  const double ridge = data_.scaling().scaled_ridge(0, model_.ridge);
  for (const Digits digits : {Digits::float64, Digits::extended}) {
    const bool rounded = digits == Digits::float64;
    if (rounded && (effort_ == Effort::extended || n * table_.features() <= kAlwaysExtendedCells))
      continue;
    form_gram(digits);
    const Factorisation factorisation = factorise(ridge, stored_unit_, rounded);
    bool independent = factorisation.undecided().empty();
    for (Index i = 0; i < n; ++i) independent &= !factorisation.is_dependent(i);
    if (!independent) continue;

    int readings = 0;
    if (rounded) {
      const double gain =
          std::max(factorisation.inverse_norm(), factorisation.inverse_norm(squares_.data()));
      const double noise = kStripSumRoundoffs * kRoundoff, size = static_cast<double>(n);
      // One factor κ beyond the usual κ² turns an error in the slopes' own units into one of
      // D·coef.
      double error = noise * std::sqrt(size * gain) * gain;
      // A step leaves at most this share of it, even if all the sums rounded alike.
      const double share = noise * size * gain;
      const bool pays = n >= kFewestRefinedRows * k && share <= kSlowestRefinement;
      for (; error > kCoefficientTolerance && pays && readings < kMostReadings; ++readings)
        error *= share;
      if (!(error <= kCoefficientTolerance)) continue;
    }
    const Matrix multipliers = multipliers_for(factorisation, targets_);
    for (int reading = 0; reading < readings; ++reading) refine(multipliers, factorisation, ridge);
    Solution solution =
        to_solution(factorisation, multipliers, readings > 0 ? Digits::extended : digits);
    solution.rank = n - model_.intercept;
    if (ridge > 0) {
      std::fill(solution.status.begin(), solution.status.end(), Status::determined);
      solution.intercept_determined = true;
    }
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
  const Matrix slopes = Matrix::zeros(p, k, Digits::extended);
  for (Index j = 0; j < p; ++j) {
    for (Index t = 0; is_independent(basic.status[j]) && t < k; ++t)
      slopes.set(j, t, times_two_to(basic.coef.get(j, t), change(p + t) - change(j)));
  }
  const Matrix fitted = without_mean(fitted_rows(data_, slopes, nullptr, workers_));

  // The columns have settled the rank. If it is full, no row may be set aside for its rounding.
  const Factorisation factorisation =
      factorise(0, basic.rank == n - model_.intercept ? 0 : stored_unit_, false);
  const Matrix multipliers = multipliers_for(factorisation, fitted);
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
  const Matrix balanced = without_mean(multipliers), slopes(p, k, digits);
  const Matrix fitted = fitted_rows(data_, slopes, &balanced, workers_);

  Solution solution;
  solution.model = model_;
  solution.tally = data_.tally();
  solution.scaling = data_.scaling();
  solution.weight = data_.weight().hi;
  solution.status.assign(p, Status::dependent);
  solution.intercept_determined = false;
  solution.holds_constant = model_.intercept || data_.has_constant_feature();
  solution.inverse_norm = factorisation.inverse_norm();
  solution.gram = factorisation.gram();
  solution.through_rows = true;
  solution.coef = Matrix::copy_of(slopes, Digits::extended);
  solution.by_target = Matrix::zeros(Solution::kTargetRows, k, Digits::extended);

  const Matrix varying = solution.holds_constant ? less_mean(targets_) : targets_;
  for (Index t = 0; t < k; ++t) {
    solution.by_target.set(Solution::kTotalSquare, t, dot(varying, t, varying, t));
    if (!model_.intercept) continue;
    const Extended total = dot(data_.roots(), 0, targets_, t) - dot(data_.roots(), 0, fitted, t);
    solution.by_target.set(Solution::kLevel, t, total / data_.weight());
  }
  return solution;
}

}  // namespace fast_ols
