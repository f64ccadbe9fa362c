#include "core/inference/scores.hpp"

#include "core/inference/robust_tolerances.hpp"
#include "core/solve/judge.hpp"

namespace fast_ols {
namespace {

bool needs_basis(const Table& table, const Solution& solution, const Basis& basis, bool careful) {
  const bool sparse = !table.sparse_features().empty();
  return solution.inverse_norm > (sparse ? kRawSparseScoresInverseNorm : kRawScoresInverseNorm) ||
         (careful && !sparse && basis.size() <= kCheapRank);
}

Precision precision_of_products(const Solution& solution, bool in_basis, bool careful) {
  const Index p = solution.features();
  const double error = noise_of(Precision::float64, p) * std::sqrt(static_cast<double>(p + 1)) *
                       (in_basis ? 1 : solution.inverse_norm);
  // The margin is for variances that are smaller than the classical ones.
  return careful || 4 * error > kRssTolerance ? Precision::extended : Precision::float64;
}

bool is_close(const Solution& solution) {
  for (Index t = 0; t < solution.targets(); ++t) {
    const View sums = solution.by_target.column_range(t, 1);
    if (sums(Solution::kRss) < kCloseFit * sums(Solution::kTotalSquare)) return true;
  }
  return false;
}

double uncentred_target_square(const Solution& solution, Index t) {
  return solution.by_target(Solution::kTotalSquare, t) +
         solution.weight * square(solution.scaling.centre[solution.features() + t]);
}

}  // namespace

bool is_exact_fit(const Solution& solution, Index t) {
  return solution.by_target(Solution::kRss, t) <=
         square(kExactFitRoundoffs * kRoundoff) * uncentred_target_square(solution, t);
}

Scoring::Scoring(const Table& rows, const Solution& fit, const Basis& coordinates,
                 ScoreOptions given, bool by_entries)
    : table(rows),
      solution(fit),
      basis(coordinates),
      options(given),
      in_basis(needs_basis(table, solution, basis, options.careful)),
      digits(options.careful || is_close(solution) ? Digits::extended : solution.row_digits()),
      products(precision_of_products(solution, in_basis, options.careful)),
      split(by_entries && !in_basis ? split_for(table, solution) : Split(table, {})),
      coefficients(split_coefficients(split, solution)) {}

Index Scoring::panel_rows() const {
  if (table.rows() < 128) return round_up(table.rows() + 1, kRowMultiple);
  return products == Precision::extended || split.leading() + table.targets() > 32 ? 128 : 256;
}

const RowForm& Scoring::leverages() const {
  std::call_once(has_leverages_, [&] {
    Workers alone(1);
    leverages_.emplace(split, solution, basis, View{}, alone);
  });
  return *leverages_;
}

Scores::Scores(const Scoring& scoring)
    : scoring_(scoring),
      rows_(scoring.table, scoring.split, scoring.solution, {0, scoring.table.targets()},
            scoring.panel_rows(), scoring.digits, scoring.options.missing),
      residuals_(scoring.panel_rows(), scoring.table.targets(), scoring.digits),
      factors_(residuals_.share(residuals_.rounded())),
      copies_(scoring.panel_rows(), 1, Digits::float64),
      scores_(scoring.panel_rows(), scoring.width(), Digits::float64),
      zeros_(scoring.width()) {
  if (scoring.in_basis) unit_ = Matrix(scoring.panel_rows(), scoring.width(), scoring.digits);
  const Solution& solution = scoring.solution;
  for (Index t = 0; t < solution.targets(); ++t) {
    // In a close fit all residuals are small, and the fit has then been made with more digits.
    const double largest =
        kVanishingResidual * std::sqrt(solution.by_target(Solution::kTotalSquare, t));
    const double sigma =
        std::sqrt(solution.by_target(Solution::kRss, t) / static_cast<double>(solution.tally.rows));
    vanishing_.push_back(is_exact_fit(solution, t) ? -1 : std::min(largest, sigma / 1024));
  }
}

void Scores::read(Rows rows, int halves) {
  rows_.read(rows);
  const View leading = rows_.leading();
  design_ = leading.rounded();
  if (scoring_.in_basis) {
    scoring_.basis.transform(rows_.panel(), unit_.row_range(0, leading.rows));
    design_ = unit_.row_range(0, leading.rows).rounded();
  }
  rows_.misfit(scoring_.coefficients, residuals_.row_range(0, leading.rows));

  const bool frequency = scoring_.options.frequency;
  const double* roots = leading.hi;
  double* copies = copies_.hi;
  if (frequency) {
    const PowerOfTwo to_own_units(scoring_.solution.scaling.weight_exponent);
    for (Index i = 0; i < leading.rows; ++i) copies[i] = to_own_units(square(roots[i]));
  } else {
    for (Index i = 0; i < leading.rows; ++i) copies[i] = roots[i] > 0 ? 1.0 : 0.0;
  }
  apply_leverages(rows);
  for (Index t = 0; frequency && halves && t < factors_.columns; ++t) {
    for (Index i = 0; i < rows.count; ++i) {
      if (copies[i] > 0) factors_(i, t) /= halves == 1 ? std::sqrt(copies[i]) : copies[i];
    }
  }
}

void Scores::keep_uncoded(const std::int32_t* codes, Index count) const {
  for (Index t = 0; t < factors_.columns; ++t) {
    double* own = factors_.column(t);
    for (Index i = 0; i < count; ++i) own[i] *= codes[i] < 0;
  }
}

View Scores::scores(Index target) {
  constexpr Index kSize = sizeof(double);
  const View out = scores_.row_range(0, design_.rows);
  const Cells cells{reinterpret_cast<const char*>(design_.hi),
                    0,
                    kSize,
                    design_.stride * kSize,
                    Scalar::float64,
                    false};
  kernels().pack(cells, nullptr, zeros_.data(), factors(target), out);
  return out;
}

bool Scores::may_be_lone(Index i) const {
  bool vanishes = false;
  for (Index t = 0; t < factors_.columns; ++t)
    vanishes |= std::abs(factors_(i, t)) <= vanishing_[t];
  return vanishes && copies_(i) > 0;
}

// Finds the lone rows, and divides the residuals by what the options ask for.
void Scores::apply_leverages(Rows rows) {
  const int power = scoring_.options.leverage_power;
  if (!power) {
    double candidates = 0;
    for (Index t = 0; t < factors_.columns; ++t) {
      const double *residuals = factors(t), *copies = copies_.hi, limit = vanishing_[t];
      // A count in two halves, which the compiler may then add side by side.
      double counts[2] = {};
      for (Index i = 0; i < design_.rows; i += 2) {
        for (Index lane = 0; lane < 2; ++lane) {
          const double copy = copies[i + lane];
          counts[lane] += std::abs(residuals[i + lane]) <= limit ? copy : 0.0;
        }
      }
      candidates += counts[0] + counts[1];
    }
    if (candidates == 0) return;
  }
  const Matrix leverages(design_.rows, 1, scoring_.digits);
  scoring_.leverages().evaluate(rows_, leverages);
  for (Index i = 0; i < rows.count; ++i) {
    if (copies_(i) == 0 || !(power || may_be_lone(i))) continue;
    double room = 1 - leverages(i) / copies_(i);
    if (room < kLeastFloat64Room) room = exact_room(rows.part(i, 1), i);
    for (Index t = 0; (power || room == 0) && t < factors_.columns; ++t) {
      factors_(i, t) = room == 0 ? 0 : factors_(i, t) / (power == 1 ? std::sqrt(room) : room);
    }
  }
}

// Works one row again in double-double. Returns zero if it is lone, and then keeps its coordinates.
double Scores::exact_room(Rows row, Index i) {
  const Solution& solution = scoring_.solution;
  if (!exact_rows_) {
    exact_rows_.emplace(scoring_.table, scoring_.split, solution, Range{0, factors_.columns},
                        kRowMultiple, Digits::extended, scoring_.options.missing);
    const Matrix& to_unit = scoring_.basis.to_unit();
    lifted_basis_ =
        scoring_.split.runs.empty() ? to_unit : scoring_.split.lift(to_unit, solution.scaling);
  }
  exact_rows_->read(row);
  const Matrix residuals(kRowMultiple, factors_.columns, Digits::extended);
  exact_rows_->misfit(scoring_.coefficients, residuals);
  copy(factors_.row_range(i, 1), residuals);
  const Matrix unit(kRowMultiple, lifted_basis_.columns, Digits::extended);
  exact_rows_->multiply_by(lifted_basis_, unit);
  Extended leverage{};
  for (Index j = 0; j < unit.columns; ++j) leverage = leverage + unit.get(0, j) * unit.get(0, j);
  const double room = (extended(1) - leverage / extended(copies_(i))).hi;
  const bool is_exact = lifted_basis_.lo && solution.noise <= noise_of(Precision::extended, 0);
  const double rounding = is_exact ? kNoRoom : std::max(kNoFloat64Room, 16 * solution.noise);
  if (room >= std::min(rounding * std::max(1.0, solution.inverse_norm), kLeastFloat64Room))
    return room;
  for (Index j = 0; j < unit.columns; ++j) lone_rows_.push_back(unit(0, j));
  return 0;
}

}  // namespace fast_ols
