#include "core/effects/less_effects.hpp"

#include <array>

namespace fast_ols {
namespace {

using Two = Lanes<2>::Two;

// One factor's effects in some adjacent columns, and its codes for some rows.
struct Lookup {
  const double* effects;
  const std::int32_t* codes;
};

// out(i, j) += shift[j] - effects. Two rows at a time are turned from lanes into columns. With an
// odd count, one lane beyond the columns is read.
template <int Columns, int Factors>
void subtract_lanes(const View out, const std::array<Lookup, Factors> lookups, Index width,
                    const double* shift) {
  using L = Lanes<Columns + Columns % 2>;
  const L shifts = *reinterpret_cast<const L*>(shift);
  const auto change = [&](Index i) __attribute__((always_inline)) {
    L sum = shifts;
    for (const Lookup& one : lookups)
      sum -= *reinterpret_cast<const L*>(one.effects + one.codes[i] * width);
    return sum;
  };
  Index i = 0;
  for (; i + 2 <= out.rows; i += 2) {
    const L upper = change(i), lower = change(i + 1);
#pragma GCC unroll 8
    for (int j = 0; j < Columns; ++j)
      *reinterpret_cast<Two*>(&out(i, j)) += Two{upper[j], lower[j]};
  }
  for (int j = 0; i < out.rows && j < Columns; ++j) out(i, j) += change(i)[j];
}

template <int Factors, int Columns = 8>
void subtract_some(const View& out, const Lookup* lookups, Index width, const double* shift) {
  if constexpr (Columns > 1) {
    if (out.columns < Columns)
      return subtract_some<Factors, Columns - 1>(out, lookups, width, shift);
  }
  std::array<Lookup, Factors> own;
  std::copy_n(lookups, Factors, own.begin());
  subtract_lanes<Columns, Factors>(out, own, width, shift);
}

const std::int32_t* codes_of(const AbsorbedFactor& factor, Rows rows, std::int32_t* buffer) {
  if (!rows.order) return factor.codes + rows.begin;
  for (Index i = 0; i < rows.count; ++i) buffer[i] = factor.codes[rows[i]];
  return buffer;
}

}  // namespace

LessEffects::LessEffects(Table table, Factors factors, ColumnEffects effects, Index first,
                         Index count)
    : CentredColumns(table.rows(), count),
      table_(std::move(table)),
      factors_(std::move(factors)),
      effects_(std::move(effects)),
      first_(first) {}

void LessEffects::read_panel(Rows rows, Index first, const double* centre, const View& out) const {
  if (out.lo || effects_.values.digits() == Digits::extended) {
    subtract_exactly(rows, first_ + first, centre, out);
  } else {
    subtract(rows, first_ + first, centre, out);
  }
}

void LessEffects::subtract(Rows rows, Index first, const double* centre, const View& out) const {
  constexpr Index kTogether = 3;
  const LevelTable& values = effects_.values;
  table_.read_exact(rows, first, &effects_.centre[first], out);
  std::int32_t buffers[kTogether][kMaxPanelRows];
  for (Index f = 0; f < factors_.count(); f += kTogether) {
    const Index count = std::min(kTogether, factors_.count() - f);
    Lookup lookups[kTogether];
    for (Index g = 0; g < count; ++g)
      lookups[g].codes = codes_of(factors_[f + g], rows, buffers[g]);
    for (Index j = 0, taken; j < out.columns; j += taken) {
      const Index column = first + j;
      taken = std::min(out.columns - j, values.width() - column % values.width());
      double shift[8] = {};
      for (Index c = 0; f == 0 && c < taken; ++c)
        shift[c] = effects_.mean[column + c] - centre[j + c];
      for (Index g = 0; g < count; ++g) lookups[g].effects = values.of_column(column, f + g).hi;
      (count == 1   ? subtract_some<1>
       : count == 2 ? subtract_some<2>
                    : subtract_some<3>)(out.column_range(j, taken), lookups, values.width(), shift);
    }
  }
}

void LessEffects::subtract_exactly(Rows rows, Index first, const double* centre,
                                   const View& out) const {
  const LevelTable& values = effects_.values;
  const Index count = rows.count, width = values.width();
  table_.read(rows, first, out.rounded());
  std::int32_t buffer[kMaxPanelRows];
  double hi[kMaxPanelRows], lo[kMaxPanelRows];
  for (Index j = 0; j < out.columns; ++j) {
    const double own_centre = effects_.centre[first + j];
    for (Index i = 0; i < count; ++i) {
      const Extended shifted = exact_sum(out(i, j), -own_centre);
      hi[i] = shifted.hi;
      lo[i] = shifted.lo;
    }
    const auto add = [&](const auto& term) {
      for (Index i = 0; i < count; ++i) {
        const Extended added = term(i), sum = exact_sum(hi[i], added.hi);
        hi[i] = sum.hi;
        lo[i] += sum.lo + added.lo;
      }
    };
    for (Index f = 0; f < factors_.count(); ++f) {
      const std::int32_t* codes = codes_of(factors_[f], rows, buffer);
      const View effects = values.of_column(first + j, f);
      if (effects.lo) {
        add([&](Index i) {
          return Extended{-effects.hi[codes[i] * width], -effects.lo[codes[i] * width]};
        });
      } else {
        add([&](Index i) { return extended(-effects.hi[codes[i] * width]); });
      }
    }
    const Extended shift = exact_sum(effects_.mean[first + j], -centre[j]);
    add([&](Index) { return shift; });
    // An infinity must stay one, or it would pass for a missing value.
    double* column = out.column(j);
    for (Index i = 0; i < count; ++i) {
      const Extended sum = exact_sum(hi[i], lo[i]);
      column[i] = sum.hi == sum.hi ? sum.hi : hi[i];
      lo[i] = sum.lo == sum.lo ? sum.lo : 0;
    }
    if (out.lo) std::copy_n(lo, count, out.lo + j * out.stride);
  }
}

WeightsInUse::WeightsInUse(Table table, Factors factors, std::vector<const bool*> in_use)
    : ComputedColumns(table.rows(), 1),
      table_(std::move(table)),
      factors_(std::move(factors)),
      in_use_(std::move(in_use)) {}

void WeightsInUse::read(Rows rows, Index, const View& out) const {
  if (!table_.weighted()) std::fill_n(out.hi, rows.count, 1.0);
  for (Index i = 0; table_.weighted() && i < rows.count; i += kMaxPanelRows) {
    const Rows some = rows.part(i, kMaxPanelRows);
    table_.read(some, table_.columns(), out.row_range(i, some.count));
  }
  for (Index f = 0; f < factors_.count(); ++f) {
    const std::int32_t* codes = factors_[f].codes;
    const bool* in_use = in_use_[f];
    for (Index i = 0; i < rows.count; ++i) {
      if (!in_use[codes[rows[i]]]) [[unlikely]]
        out(i) *= 0;  // A missing weight stays so.
    }
  }
}

LevelSums next_sums(const Table& table, const Factors& factors, const Factors& summed_by,
                    std::span<const double> weights, const ColumnEffects& effects, Missing missing,
                    Workers& workers) {
  if (effects.values.empty()) {
    LevelSums sums =
        sum_by_level(table, summed_by, weights, effects.centre, Digits::float64, workers);
    const auto is_finite = [](double norm) { return std::isfinite(norm); };
    if (!std::all_of(sums.norms.begin(), sums.norms.end(), is_finite)) {
      check_values(table, table.all_rows(), missing, workers);
    }
    return sums;
  }
  Table left;
  left.add_computed(Table::Role::feature,
                    std::make_shared<LessEffects>(table, factors, effects, 0, table.columns()));
  return sum_by_level(left, summed_by, weights, effects.mean, Digits::extended, workers);
}

}  // namespace fast_ols
