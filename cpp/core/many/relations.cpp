#include "core/many/relations.hpp"

#include "core/inference/basis.hpp"
#include "core/many/probe.hpp"
#include "core/solve/rank.hpp"

namespace fast_ols {
namespace {

// SplitMix64's finaliser, which gives consecutive numbers unrelated values.
std::uint64_t scrambled(std::uint64_t value) {
  value = (value + 1) * 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

// Regresses the dependent features of a solution on its independent ones, in its scaled units.
class NullVectors {
 public:
  NullVectors(const Solution& solution, const Table& table, Workers& workers)
      : solution_(solution), tolerance_(solution.features()) {
    const Index p = solution.features();
    for (Index j = 0; j < p; ++j) {
      const double own = solution.gram(j, j);
      const double uncentred = own + solution.weight * square(solution.scaling.centre[j]);
      tolerance_[j] = rank_tolerance(table.stored_unit(j), std::max(uncentred, 0.0), own);
    }
    if (std::ranges::count(solution.status, Status::dependent) == 0) return;
    const Matrix to_unit = Basis(solution, workers).to_unit();
    root_ = to_unit.share(to_unit.row_range(1, p));
  }

  double tolerance(Index j) const { return tolerance_[j]; }

  // Writes feature j's slopes, with -1 for itself, and returns what the rank rule allows it.
  double write(Index j, double* vector) const {
    const Index p = solution_.features();
    const Matrix unit = product(transposed(solution_.gram.column_range(j, 1)), root_);
    const Matrix slopes = product(root_, transposed(unit));
    double allowance = tolerance_[j];
    for (Index i = 0; i < p; ++i) allowance += std::abs(slopes(i)) * tolerance_[i];
    for (Index i = 0; i < p; ++i) {
      const bool is_part = i < j && solution_.status[i] == Status::undetermined &&
                           std::abs(slopes(i)) * std::sqrt(solution_.gram(i, i)) > allowance;
      vector[i] = is_part ? slopes(i) : i == j ? -1 : 0;
    }
    return allowance;
  }

 private:
  const Solution& solution_;
  std::vector<double> tolerance_;
  Matrix root_;  // The inverse of the independent features' XᵀX is this times its transpose.
};

// The least and the greatest of X·vector over some rows, for each relation.
struct Ranges {
  std::vector<Extended> least, greatest;

  void include(Index relation, Extended low, Extended high) {
    const auto is_below = [](Extended a, Extended b) {
      return a.hi < b.hi || (a.hi == b.hi && a.lo < b.lo);
    };
    if (is_below(low, least[relation])) least[relation] = low;
    if (is_below(greatest[relation], high)) greatest[relation] = high;
  }
};

}  // namespace

std::vector<double> probe_mix(Index features) {
  std::vector<double> mix(features);
  for (Index j = 0; j < features; ++j) mix[j] = 1 + static_cast<double>(scrambled(j)) * 0x1p-64;
  return mix;
}

std::vector<double> probe_of(const Solution& solution, const Table& table, Workers& workers) {
  const Index p = solution.features();
  std::vector<double> probe(1 + p), vector(p);
  const NullVectors null(solution, table, workers);
  const std::vector<double> mix = probe_mix(p);
  const auto share = [&](Index j, double allowance) {
    return mix[j] / std::max(allowance / std::sqrt(solution.weight), kSmallestSquare);
  };
  for (Index j = 0; j < p; ++j) {
    if (solution.status[j] == Status::vacant) probe[1 + j] = share(j, null.tolerance(j));
    if (solution.status[j] != Status::dependent) continue;
    const double factor = share(j, null.write(j, vector.data()));
    for (Index i = 0; i <= j; ++i) probe[1 + i] += factor * vector[i];
  }
  for (Index j = 0; j < p; ++j) {
    probe[0] += probe[1 + j] * solution.mean_remainders(0, j);
    probe[1 + j] = times_two_to(probe[1 + j], -solution.scaling.exponent[j]);
  }
  return probe;
}

Relations::Relations(const Table& table, Rows rows, const Reading& reading, const Model& model,
                     Index fits, Workers& workers)
    : table_(&table), intercept_(model.intercept) {
  constexpr Index kFewestFits = 64, kLeastShare = 32;
  const Index p = table.features(), size = sample_size(p);
  const Index step = rows.count / size;
  if (p < 2 || fits < kFewestFits || step < kLeastShare || model.ridge > 0) return;
  // Evenly spaced rows would miss the levels of a periodic category.
  std::vector<Index> sample(size);
  for (Index i = 0; i < size; ++i) {
    sample[i] = rows[i * step + static_cast<Index>(scrambled(i) % step)];
  }
  Solution solution;
  try {
    solution = fit_moments(table, {0, size, sample.data()}, {reading.missing, Effort::extended},
                           {.intercept = model.intercept}, workers);
  } catch (const BadValue&) {
    return;  // The fits will report the table's first.
  }
  const Index count = std::ranges::count(solution.status, Status::dependent);
  if (count == 0 || solution.tally.rows <= 2 * p || solution.scaling.is_scaled()) return;
  const NullVectors null(solution, table, workers);
  vectors_ = Matrix(p, count, Digits::float64);
  of_feature_.assign(p, -1);
  for (Index j = 0, relation = 0; j < p; ++j) {
    if (solution.status[j] != Status::dependent) continue;
    null.write(j, vectors_.column(relation));
    of_feature_[j] = relation++;
  }
}

std::vector<double> Relations::misfits(Rows rows, Workers& workers) const {
  constexpr Index kTaskRows = 1 << 15, kHeight = 256;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Index count = vectors_.columns;
  if (empty()) return {};
  Index first = 0, end = vectors_.rows;
  const auto is_idle = [&](Index j) {
    for (Index r = 0; r < count; ++r) {
      if (vectors_(j, r) != 0) return false;
    }
    return true;
  };
  while (is_idle(first)) ++first;
  while (is_idle(end - 1)) --end;

  // A row with a NaN compares false, and has no say. No fit uses it.
  const auto of_task = [&](Index task, int) {
    Ranges ranges{std::vector(count, extended(kInfinity)),
                  std::vector(count, extended(-kInfinity))};
    const Matrix x(kHeight, end - first, Digits::float64), values(kHeight, count, Digits::extended);
    const Rows own = rows.part(task * kTaskRows, kTaskRows);
    for (Index done = 0; done < own.count; done += kHeight) {
      const Rows some = own.part(done, kHeight);
      table_->read(some, first, x.row_range(0, some.count));
      multiply(values.row_range(0, some.count), Update::assign, x.row_range(0, some.count),
               vectors_.row_range(first, end - first));
      for (Index r = 0; r < count; ++r) {
        for (Index i = 0; i < some.count; ++i)
          ranges.include(r, values.get(i, r), values.get(i, r));
      }
    }
    return ranges;
  };
  const Ranges all =
      reduce(workers, count_steps(rows.count, kTaskRows), of_task, [&](Ranges& a, const Ranges& b) {
        for (Index r = 0; r < count; ++r) a.include(r, b.least[r], b.greatest[r]);
      });
  std::vector<double> misfits(count);
  for (Index r = 0; r < count; ++r) {
    misfits[r] = intercept_ ? (all.greatest[r] - all.least[r]).hi / 2
                            : std::max(all.greatest[r].hi, -all.least[r].hi);
  }
  return misfits;
}

}  // namespace fast_ols
