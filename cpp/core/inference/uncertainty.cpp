#include "core/inference/uncertainty.hpp"

#include "core/inference/predict.hpp"
#include "core/inference/robust_tolerances.hpp"
#include "core/solve/cholesky.hpp"
#include "core/solve/ldlt.hpp"
#include "core/support/large_products.hpp"

namespace fast_ols {
namespace {

Digits digits_for(const View& directions) {
  return directions.rows <= kCheapRank || directions.lo ? Digits::extended : Digits::float64;
}

// directions·middle·directionsᵀ. A middle without rows is the identity.
Matrix restricted(const View& directions, const View& middle, Workers& workers) {
  const Matrix half(directions.rows, middle.columns, digits_for(directions));
  if (middle.rows) multiply(half, Update::assign, directions, middle, workers);
  const Matrix result(directions.rows, directions.rows, digits_of(half));
  multiply(result, Update::assign, middle.rows ? View{half} : directions,
           Operand(directions).transpose(), workers, Part::upper);
  mirror(result, Part::upper, workers);
  return result;
}

// gapsᵀ·matrix⁻¹·gaps for each column, or NaN unless the matrix is positive beyond its rounding.
// Entry (a, b) is off by up to rounding[a]·rounding[b].
std::vector<double> inverse_forms(const Matrix& matrix, std::vector<double> rounding,
                                  const View& gaps, Workers& workers) {
  const Index size = matrix.rows;
  const Matrix solved = Matrix::copy_of(gaps, digits_of(matrix));
  bool is_positive = true;
  if (matrix.lo) {
    for (Index j = 0; j < size; ++j) rounding[j] += rank_tolerance(0, 0, matrix(j, j));
    const Ldlt ldlt(matrix, RankRule(rounding, size), workers);
    for (Index j = 0; j < size; ++j) is_positive &= !ldlt.is_dependent(j);
    ldlt.solve(solved);
  } else {
    double noise = kTestClearance * kLeastSumRoundoffs * kRoundoff;
    for (Index j = 0; j < size; ++j) {
      is_positive &= matrix(j, j) > square(rounding[j]);
      noise = std::max(noise, square(rounding[j]) / matrix(j, j));
    }
    if (!is_positive) return std::vector<double>(gaps.columns, kNan);
    const Cholesky factor(matrix, std::vector<bool>(size), 1 / noise, workers);
    for (Index j = 0; j < size; ++j) is_positive &= !factor.is_skipped(j);
    factor.solve(solved);
  }
  std::vector<double> result(gaps.columns, kNan);
  for (Index t = 0; is_positive && t < gaps.columns; ++t) result[t] = dot(gaps, t, solved, t).hi;
  return result;
}

// The same restrictions as orthonormal rows, so that the rounding of a meat is not mistaken for
// that of rows that are nearly parallel. Many rows in a float64 basis are left as they are.
std::pair<Matrix, Matrix> orthonormal(const View& directions, const View& gaps, Workers& workers) {
  const Index count = directions.rows;
  if (digits_for(directions) == Digits::float64)
    return {Matrix().share(directions), Matrix().share(gaps)};
  const std::vector<double> tolerance(count);
  const Ldlt ldlt(restricted(directions, {}, workers), RankRule(tolerance, count), workers);
  const Matrix map = Matrix::zeros(count, count, Digits::extended);
  for (Index j = 0; j < count; ++j) map.set(j, j, square_root(ldlt.inverse_pivot(j)));
  ldlt.back_substitute(map);
  const auto mapped = [&](const View& rows) {
    const Matrix result(count, rows.columns, Digits::extended);
    multiply(result, Update::assign, Operand(map, Part::upper).transpose(), rows, workers);
    return result;
  };
  return {mapped(directions), mapped(gaps)};
}

bool is_zero(const View& matrix) {
  const std::vector<double> squares = row_squares(matrix);
  return std::ranges::all_of(squares, [](double sum) { return sum == 0; });
}

}  // namespace

std::vector<double> Uncertainty::forms(const View& directions, const View& middle) const {
  const Matrix half(directions.rows, middle.columns, digits_for(directions));
  multiply(half, Update::assign, directions, middle, workers_);
  std::vector<double> result(directions.rows);
  for (Index i = 0; i < half.rows; ++i) {
    Extended sum{};
    for (Index a = 0; a < half.columns; ++a) sum = sum + half.get(i, a) * directions.get(i, a);
    result[i] = sum.hi;
  }
  return result;
}

std::vector<double> Uncertainty::lone_variances(const View& directions) const {
  const Matrix pulls(directions.rows, sandwich_->lone_rows.columns, Digits::float64);
  if (pulls.columns) multiply(pulls, Update::assign, directions, sandwich_->lone_rows, workers_);
  return row_squares(pulls);
}

// Only a difference of clusterings can be negative by more than its rounding, which gives NaN.
double Uncertainty::settled(const Variances& variances, Index t) const {
  const double sigma_square = statistics_.scaled_variance(t);
  if (!sandwich_) return variances.unit * sigma_square;
  if (is_void(*sandwich_, variances, sigma_square, is_exact_fit(solution_, t))) return kNan;
  const double rounding =
      std::max(kVoidVariance, variances.rounding) * sigma_square * variances.unit;
  return variances.robust < 0 && variances.robust >= -rounding ? 0 : variances.robust;
}

Matrix Uncertainty::void_parameters() const {
  const Matrix& root = basis_.parameters();
  const std::vector<double> unit = row_squares(root), lone = lone_variances(root);
  const Matrix marks(root.rows, solution_.targets(), Digits::float64);
  for (Index t = 0; t < marks.columns; ++t) {
    const std::vector<double> rows = sandwich_->row_meat.empty()
                                         ? std::vector<double>(root.rows)
                                         : forms(root, sandwich_->row_meat[t]);
    for (Index j = 0; j < root.rows; ++j) {
      marks(j, t) = statistics_.is_determined(j) &&
                    std::isnan(settled({sandwich_->variances(j, t), unit[j], lone[j], rows[j]}, t));
    }
  }
  return marks;
}

Matrix Uncertainty::errors() const {
  if (!sandwich_) return statistics_.classical_errors(basis_);
  const std::vector<double> unit = row_squares(basis_.parameters());
  const Matrix result(std::ssize(unit), solution_.targets(), Digits::float64);
  for (Index t = 0; t < result.columns; ++t) {
    for (Index j = 0; j < result.rows; ++j) {
      const double variance = sandwich_->variances(j, t);
      const bool is_rounding =
          -variance <= kVoidVariance * statistics_.scaled_variance(t) * unit[j];
      result(j, t) = statistics_.to_stderr(j, t, variance < 0 && is_rounding ? 0 : variance);
    }
  }
  return result;
}

Matrix Uncertainty::covariance(Index t) const {
  const Matrix scaled =
      restricted(basis_.parameters(), sandwich_ ? sandwich_->meat[t] : Matrix(), workers_);
  const Matrix result(scaled.rows, scaled.rows, Digits::float64);
  const double factor = sandwich_ ? 1 : statistics_.scaled_variance(t);
  for (Index j = 0; j < result.columns; ++j) {
    for (Index i = 0; i < result.rows; ++i) {
      const double value = i == j && sandwich_ ? sandwich_->variances(j, t) : factor * scaled(i, j);
      result(i, j) = times_two_to(value, statistics_.exponent(i, t) + statistics_.exponent(j, t));
    }
  }
  return result;
}

std::pair<Matrix, std::vector<int>> Uncertainty::in_basis(const View& combinations) const {
  const Matrix scaled(combinations.rows, combinations.columns, Digits::float64);
  std::vector<int> exponents(scaled.rows, std::numeric_limits<int>::min() / 2);
  const auto change = [&](Index j) {
    return statistics_.exponent(j, 0) - statistics_.exponent(0, 0);
  };
  for (Index j = 0; j < scaled.columns; ++j) {
    for (Index i = 0; i < scaled.rows; ++i) {
      if (combinations(i, j) != 0)
        exponents[i] = std::max(exponents[i], std::ilogb(combinations(i, j)) + change(j));
    }
  }
  for (Index j = 0; j < scaled.columns; ++j) {
    for (Index i = 0; i < scaled.rows; ++i) {
      scaled(i, j) =
          combinations(i, j) == 0 ? 0 : times_two_to(combinations(i, j), change(j) - exponents[i]);
    }
  }
  const Matrix directions(scaled.rows, basis_.size(), digits_of(basis_.parameters()));
  multiply(directions, Update::assign, scaled, basis_.parameters(), workers_);
  return {directions, exponents};
}

Matrix Uncertainty::errors_of(const View& combinations) const {
  const auto [directions, exponents] = in_basis(combinations);
  const std::vector<double> unit = row_squares(directions), none(unit.size());
  const std::vector<double> lone = sandwich_ ? lone_variances(directions) : none;
  const Matrix result(directions.rows, solution_.targets(), Digits::float64);
  for (Index t = 0; t < result.columns; ++t) {
    const bool has_rows = sandwich_ && !sandwich_->row_meat.empty();
    const std::vector<double> robust = sandwich_ ? forms(directions, sandwich_->meat[t]) : none;
    const std::vector<double> rows = has_rows ? forms(directions, sandwich_->row_meat[t]) : none;
    for (Index i = 0; i < result.rows; ++i) {
      const double variance = settled({robust[i], unit[i], lone[i], rows[i]}, t);
      result(i, t) = times_two_to(std::sqrt(variance), exponents[i] + statistics_.exponent(0, t));
    }
  }
  return result;
}

std::vector<double> Uncertainty::wald(const View& combinations, const View& gaps) const {
  const auto [directions, exponents] = in_basis(combinations);
  const Matrix scaled(gaps.rows, gaps.columns, Digits::float64);
  for (Index t = 0; t < gaps.columns; ++t) {
    for (Index i = 0; i < gaps.rows; ++i) {
      scaled(i, t) = times_two_to(gaps(i, t), -exponents[i] - statistics_.exponent(0, t));
    }
  }
  return wald_in_basis(directions, scaled);
}

std::vector<double> Uncertainty::wald_of_model() const {
  const Index rank = basis_.size(), k = solution_.targets();
  const Matrix &fitted = basis_.fitted(), &constant = basis_.constant();
  if (!sandwich_ && (solution_.model.intercept || !solution_.holds_constant)) {
    std::vector<double> result(k);
    for (Index t = 0; t < k; ++t)
      result[t] = dot(fitted, t, fitted, t).hi / statistics_.scaled_variance(t);
    return result;
  }
  // Each coordinate, less its share of the one in which the constant is largest.
  const bool skips = solution_.holds_constant;
  const auto by_size = [](double a, double b) { return std::abs(a) < std::abs(b); };
  const Index pivot = std::max_element(constant.hi, constant.hi + rank, by_size) - constant.hi;
  const Matrix directions = Matrix::zeros(rank - skips, rank, digits_of(basis_.parameters()));
  for (Index i = 0; i < directions.rows; ++i) {
    const Index a = i + (skips && i >= pivot);
    directions(i, a) = 1;
    if (skips) directions.set(i, pivot, -(constant.get(a) / constant.get(pivot)));
  }
  const Matrix gaps(directions.rows, k, Digits::extended);
  multiply(gaps, Update::assign, directions, fitted, workers_);
  return wald_in_basis(directions, gaps);
}

std::vector<double> Uncertainty::wald_in_basis(const View& given, const View& given_gaps) const {
  const Index count = given.rows;
  const auto both = sandwich_ ? orthonormal(given, given_gaps, workers_)
                              : std::pair(Matrix().share(given), Matrix().share(given_gaps));
  const Matrix &directions = both.first, &gaps = both.second;
  if (!sandwich_) {
    std::vector<double> result = inverse_forms(restricted(directions, {}, workers_),
                                               std::vector<double>(count), gaps, workers_);
    for (Index t = 0; t < gaps.columns; ++t) result[t] /= statistics_.scaled_variance(t);
    return result;
  }
  const std::vector<double> unit = row_squares(directions), lone = lone_variances(directions);
  std::vector<double> result(gaps.columns, kNan);
  for (Index t = 0; t < gaps.columns; ++t) {
    const View gap = gaps.column_range(t, 1);
    if (is_zero(sandwich_->meat[t]) && is_exact_fit(solution_, t)) {
      result[t] = is_zero(gap) ? kNan : std::numeric_limits<double>::infinity();
      continue;
    }
    std::vector<double> rounding(count);
    bool rests_on_lone_rows = false;
    for (Index i = 0; i < count; ++i) {
      for (Index a = 0; a < directions.columns; ++a)
        rounding[i] += square(directions(i, a) * sandwich_->rounding(a, t));
      rounding[i] = std::sqrt(kTestClearance * rounding[i]);
      rests_on_lone_rows |= lone[i] > kLoneShare * unit[i];
    }
    const Matrix variances = restricted(directions, sandwich_->meat[t], workers_);
    if (!is_exact_fit(solution_, t) && (rests_on_lone_rows || sandwich_->is_clustered)) {
      if (rests_on_lone_rows && sandwich_->divides_by_room) continue;
      // Some combination of the restrictions is void unless the variances exceed those of
      // `is_void`.
      const Matrix margin = Matrix::copy_of(variances, digits_of(variances));
      const auto take_off = [&](const Matrix& reference, double factor) {
        Extended share = extended(kVoidVariance * factor);
        for (Index j = 0; j < count; ++j) {
          multiply(margin.column_range(j, 1), Update::subtract, reference.column_range(j, 1),
                   view_of(share));
        }
      };
      const double sigma_square = statistics_.scaled_variance(t);
      if (rests_on_lone_rows) {
        const Matrix pulls(count, sandwich_->lone_rows.columns, digits_of(directions));
        multiply(pulls, Update::assign, directions, sandwich_->lone_rows, workers_);
        take_off(restricted(pulls, {}, workers_), sigma_square);
      }
      if (!sandwich_->row_meat.empty()) {
        take_off(restricted(directions, sandwich_->row_meat[t], workers_), 1);
      } else if (sandwich_->is_clustered) {
        take_off(restricted(directions, {}, workers_), sigma_square);
      }
      if (std::isnan(inverse_forms(margin, rounding, gap, workers_)[0])) continue;
    }
    result[t] = inverse_forms(variances, rounding, gap, workers_)[0];
  }
  return result;
}

void Uncertainty::prediction_errors(const Table& table, const View& weights,
                                    const View& out) const {
  const Split split = solution_.inverse_norm > kRawSparseScoresInverseNorm
                          ? Split(table, {})
                          : split_for(table, solution_);
  const Index k = solution_.targets(), rank = basis_.size();
  // The identity, the lone rows, and then each target's meat and row meat, as far as there are any.
  std::vector<RowForm> row_forms{RowForm(split, solution_, basis_, {}, workers_)};
  const bool has_lone = sandwich_ && sandwich_->lone_rows.columns > 0;
  const Matrix lone = has_lone ? restricted(sandwich_->lone_rows, {}, workers_) : Matrix();
  if (has_lone) row_forms.emplace_back(split, solution_, basis_, lone, workers_);
  if (sandwich_) {
    for (const auto* meats : {&sandwich_->meat, &sandwich_->row_meat}) {
      for (const Matrix& meat : *meats)
        row_forms.emplace_back(split, solution_, basis_, meat, workers_);
    }
  }
  const Digits digits = solution_.row_digits();
  const double amplification =
      split.runs.empty() || digits == Digits::extended ? 1 : solution_.inverse_norm;
  const double rounding = 100 * kRoundoff * amplification;
  const Index height = std::min<Index>(128, round_up(table.rows() + 1, kRowMultiple));
  const Index step =
      height * std::clamp<Index>(4096 / (split.runs.empty() ? rank + 1 : split.leading()), 1, 64);
  const PowerOfTwo to_scaled(solution_.scaling.weight_exponent);

  workers_.for_ranges(table.rows(), step, [&](Index first, Index count) {
    ModelRows reader(table, split, solution_, {0, 0}, height, digits, Missing::raise);
    const Matrix values(height, std::ssize(row_forms), digits);
    for (Index done = 0; done < count; done += height) {
      const Rows rows = Rows{first, count}.part(done, height);
      reader.read(rows);
      for (Index f = 0; f < values.columns; ++f) {
        row_forms[f].evaluate(reader, values.block(0, f, reader.leading().rows, 1));
      }
      for (Index t = 0; t < k; ++t) {
        const Index own = 1 + has_lone + t;
        const double sigma_square = statistics_.scaled_variance(t);
        const PowerOfTwo to_own_units(statistics_.exponent(0, t));
        for (Index i = 0; i < rows.count; ++i) {
          double variance = values(i, 0) * sigma_square;
          if (sandwich_) {
            variance = settled({values(i, own), values(i, 0), has_lone ? values(i, 1) : 0,
                                own + k < values.columns ? values(i, own + k) : 0, rounding},
                               t);
          }
          if (weights.rows)
            variance += to_scaled(1 / weights(weights.rows > 1 ? rows[i] : 0)) * sigma_square;
          out(rows[i], t) = to_own_units(std::sqrt(variance));
        }
      }
    }
  });
}

std::vector<double> inflation_factors(const Solution& solution, const Basis& basis) {
  const View root = basis.parameters().row_range(1, solution.features());
  std::vector<double> factors = row_squares(root);
  const bool has_stand_ins = solution.holds_constant && !solution.model.intercept;
  const Matrix shares = has_stand_ins ? product(root, basis.constant()) : Matrix();
  const double constant = has_stand_ins ? dot(basis.constant(), 0, basis.constant(), 0).hi : 0;
  for (Index j = 0; j < root.rows; ++j) {
    const bool stands_in =
        has_stand_ins && square(shares(j)) > kLeastShareOfConstant * constant * factors[j];
    factors[j] *= basis.column_squares()[j];
    if (stands_in || factors[j] == 0) factors[j] = kNan;
    if (solution.status[j] != Status::determined)
      factors[j] = std::numeric_limits<double>::infinity();
  }
  return factors;
}

}  // namespace fast_ols
