#include "core/penalties/leave_one_out.hpp"

#include <Eigen/Core>
#include <stdexcept>

#include "core/fit/fit.hpp"
#include "core/penalties/resolvent.hpp"
#include "core/penalties/ridge_path.hpp"
#include "core/penalties/tolerances.hpp"
#include "core/penalties/wide_columns.hpp"

namespace fast_ols {
namespace {

using Array = Eigen::Map<Eigen::ArrayXd>;

void square_in_place(const View& values) {
  for (Index j = 0; j < values.columns; ++j) {
    if (!values.lo) Array(values.column(j), values.rows) *= Array(values.column(j), values.rows);
    for (Index i = 0; values.lo && i < values.rows; ++i) {
      values.set(i, j, values.get(i, j) * values.get(i, j));
    }
  }
}

View columns_if_any(const View& out, Index first, Index count) {
  return out.columns ? out.column_range(first, count) : out;
}

// A band of ridges that one resolvent serves.
struct Band {
  std::vector<double> squares;  // for each ridge and target
  std::vector<bool> is_sound;   // for each ridge
};

// What turns a panel √w·[1, X, y] into orthogonal coordinates, and into residuals.
struct Maps {
  Matrix basis, shrinkage, residuals;
};

Maps maps_of(const Moments& system, bool intercept, const Resolvent& resolvent,
             const Coefficients& fits) {
  const Index p = system.features, k = system.targets, ridges = resolvent.shrinkage.columns;
  Maps maps{Matrix::zeros(1 + p, 1 + p, Digits::extended),
            Matrix::zeros(1 + p, ridges, Digits::float64),
            Matrix::zeros(1 + p + k, fits.columns, Digits::extended)};
  const View remainders = system.products.block(0, 1, 1, p);
  if (intercept) maps.basis.set(0, 0, extended(1) / square_root(system.weight()));
  copy(maps.basis.block(1, 1, p, p), resolvent.basis);
  multiply(maps.basis.block(0, 1, 1, p), Update::subtract, remainders, resolvent.basis);
  copy(maps.shrinkage.row_range(1, p), resolvent.shrinkage);
  for (Index r = 0; r < ridges; ++r) maps.shrinkage(0, r) = 1;
  for (Index c = 0; c < fits.columns; ++c) {
    // These columns give fit - y.
    const View slopes = maps.residuals.block(1, c, p, 1);
    load_slopes(system, c % k, fits.column_range(c, 1), slopes);
    maps.residuals.set(0, c, system.mean_remainder(p + c % k));
    multiply(maps.residuals.block(0, c, 1, 1), Update::subtract, remainders, slopes);
    maps.residuals(1 + p + c % k, c) = -1;
  }
  return maps;
}

struct Totals {
  std::vector<double> squares, least_room;
};

Totals pass(const Table& table, const Scaling& scaling, const Maps& maps, Digits digits,
            const View& out, Workers& workers) {
  constexpr Index kTaskProducts = 1 << 24, kTogether = 32;
  const Index p = table.features(), k = table.targets(), ridges = maps.shrinkage.columns;
  const Index height = std::min(round_up(table.rows(), kRowMultiple), Index{128});
  const Index step = round_up(1 + kTaskProducts / ((p + 8) * (p + ridges * (1 + k))), height);
  const auto sum_task = [&](Index task, int) {
    Totals totals{std::vector<double>(ridges * k), std::vector<double>(ridges, 1.0)};
    Panel panel(table, scaling, {0, k}, height, digits, Missing::raise);
    const Matrix coordinates(height, 1 + p, digits), leverages(height, ridges, digits),
        residuals(height, ridges * k, digits);
    const Rows own = table.all_rows().part(task * step, step);
    for (Index first = 0; first < own.count; first += height) {
      const Rows rows = own.part(first, height);
      panel.read(rows);
      const View values = panel.values();
      for (Index i = 0; i < values.rows; i += kTogether) {
        const View strip = values.row_range(i, std::min(kTogether, values.rows - i)),
                   z = coordinates.row_range(i, strip.rows);
        multiply(z, Update::assign, strip.column_range(0, 1 + p), maps.basis);
        square_in_place(z);
        multiply(leverages.row_range(i, strip.rows), Update::assign, z, maps.shrinkage);
        multiply(residuals.row_range(i, strip.rows), Update::assign, strip, maps.residuals);
      }
      for (Index r = 0; r < ridges; ++r) {
        Array room(leverages.column(r), rows.count);
        room = 1 - room;
        if (leverages.lo) room -= Array(leverages.remainders().column(r), rows.count);
        totals.least_room[r] = std::min(totals.least_room[r], room.minCoeff());
        for (Index c = r * k; c < (r + 1) * k; ++c) {
          Array errors(residuals.column(c), rows.count);
          errors /= room;
          totals.squares[c] += errors.square().sum();
          const PowerOfTwo scale(scaling.exponent[p + c % k] + scaling.weight_exponent / 2);
          for (Index i = 0; out.columns && i < rows.count; ++i) out(rows[i], c) = -scale(errors[i]);
        }
      }
    }
    return totals;
  };
  return reduce(workers, count_steps(table.rows(), step), sum_task, [](Totals& a, const Totals& b) {
    for (std::size_t c = 0; c < a.squares.size(); ++c) a.squares[c] += b.squares[c];
    for (std::size_t r = 0; r < a.least_room.size(); ++r) {
      a.least_room[r] = std::min(a.least_room[r], b.least_room[r]);
    }
  });
}

Band through_columns(const Table& table, const Moments& moments, bool intercept,
                     std::span<const double> ridges, Digits digits, const View& out,
                     Workers& workers) {
  const Index p = moments.features, k = moments.targets;
  std::vector<Penalty> penalties;
  for (const double ridge : ridges) penalties.push_back({ridge, 0});
  const Moments system = penalised_system(moments, intercept, {penalties.data(), 1});
  const Matrix shifted = Matrix::copy_of(system.xx(), Digits::extended);
  std::vector<double> least(p);
  for (Index j = 0; j < p; ++j) {
    least[j] = system.scaling.scaled_ridge(j, ridges[0]);
    shifted.set(j, j, shifted.get(j, j) + extended(least[j]));
  }
  const Resolvent resolvent = resolvent_of(shifted, least, ridges, digits);
  penalties.resize(resolvent.shrinkage.columns);
  const Maps maps = maps_of(system, intercept, resolvent,
                            ridge_path(moments, Model{intercept}, penalties, workers));
  const bool rounded = digits_of(resolvent.basis) == Digits::float64;
  const Totals totals = pass(table, system.scaling, maps, digits_of(resolvent.basis),
                             columns_if_any(out, 0, maps.residuals.columns), workers);
  Band band{totals.squares, {}};
  for (Index c = 0; c < std::ssize(band.squares); ++c) {
    band.squares[c] = times_two_to(
        band.squares[c], 2 * system.scaling.exponent[p + c % k] + system.scaling.weight_exponent);
  }
  const double noise = rounded ? resolvent.noise : kLeastSumRoundoffs * kRoundoff;
  for (const double room : totals.least_room)
    band.is_sound.push_back(noise < kHeldOutTolerance * room);
  return band;
}

// With H the inverse of X·Xᵀ + ridge, the residual is (H·y)_i / H_ii, in which nothing cancels.
Band through_rows(const Sample& sample, bool intercept, std::span<const double> ridges,
                  const View& out, Workers& workers) {
  const Table& table = *sample.table;
  const Index n = sample.rows().count, k = table.targets();
  const Solution first = fit(table, sample.rows(), {}, {intercept, ridges[0]}, workers);
  if (!first.through_rows) {
    throw std::domain_error("X has dependent rows, and the least alpha is too small beside them.");
  }
  const Resolvent resolvent =
      resolvent_of(first.gram, std::vector(n, first.scaling.scaled_ridge(0, ridges[0])), ridges,
                   Digits::float64);
  const Coefficients means = Matrix::zeros(table.features() + 1, k, Digits::extended);
  const Matrix basis = resolvent.basis, roots = root_weights(table, sample.rows());
  if (intercept) {
    // The intercept takes the direction √w out of H.
    const Matrix along = product(transposed(roots), basis);
    const Extended weight = dot(roots, 0, roots, 0);
    for (Index j = 0; j < n; ++j) along.set(0, j, along.get(0, j) / weight);
    multiply(basis, Update::subtract, roots, along);
    for (Index t = 0; t < k; ++t) {
      means.set(table.features(), t,
                times_two_to(sample.moments.mean(t), sample.moments.scaling.exponent[t]));
    }
  }
  const Index served = resolvent.shrinkage.columns;
  const Matrix targets =
      product(transposed(basis), weighted_residuals(table, sample.rows(), means, workers));
  const Matrix shrunk(n, served * k, Digits::extended);
  for (Index c = 0; c < shrunk.columns; ++c) {
    for (Index i = 0; i < n; ++i) {
      shrunk.set(i, c, targets.get(i, c % k) * extended(resolvent.shrinkage(i, c / k)));
    }
  }
  const Matrix multipliers = product(basis, shrunk), diagonals(n, served, Digits::float64);
  square_in_place(basis.rounded());
  multiply(diagonals, Update::assign, basis, resolvent.shrinkage);
  Band band{std::vector<double>(shrunk.columns), std::vector<bool>(served, true)};
  for (Index c = 0; c < shrunk.columns; ++c) {
    if (out.columns) fill_zero(out.column_range(c, 1));
    for (Index i = 0; i < n; ++i) {
      const double error = multipliers(i, c) / diagonals(i, c / k);
      band.squares[c] += square(error);
      if (out.columns) out(sample.usable[i], c) = error;
    }
  }
  return band;
}

}  // namespace

std::vector<double> leave_one_out(const Table& table, const Sample& sample, bool intercept,
                                  std::span<const double> ridges, const View& out,
                                  Workers& workers) {
  const Index k = table.targets();
  std::vector<double> squares;
  std::optional<Moments> exact;
  for (Index first = 0; first < std::ssize(ridges);) {
    workers.checkpoint();
    // An eigendecomposition takes about as long as a pass over this many rows for each column.
    constexpr Index kRowsPerColumn = 16;
    const Index left = std::ssize(ridges) - first, p = table.features();
    const bool are_few = !sample.table && (left - 1) * (table.rows() + p) <= kRowsPerColumn * p;
    const std::span rest = ridges.subspan(first, are_few ? 1 : left);
    const View own = columns_if_any(out, first * k, std::ssize(rest) * k);
    Band band = sample.table ? through_rows(sample, intercept, rest, own, workers)
                             : through_columns(table, sample.moments, intercept, rest,
                                               Digits::float64, own, workers);
    // Where a leverage is near 1, it takes every digit, and no eigenvalue.
    for (Index r = 0; r < std::ssize(band.is_sound); ++r) {
      if (band.is_sound[r]) continue;
      if (!exact) {
        exact = accumulate(table, table.all_rows(), {Missing::raise, Effort::extended}, workers);
      }
      const Band alone = through_columns(table, *exact, intercept, rest.subspan(r, 1),
                                         Digits::extended, columns_if_any(own, r * k, k), workers);
      std::ranges::copy(alone.squares, band.squares.begin() + r * k);
    }
    squares.insert(squares.end(), band.squares.begin(), band.squares.end());
    first += std::ssize(band.is_sound);
  }
  return squares;
}

}  // namespace fast_ols
