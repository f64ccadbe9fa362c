#include "core/sums/thin_row_products.hpp"

#include "core/support/large_products.hpp"

namespace fast_ols {
namespace {

// visit(the columns, their values) for the columns that are not thin, a few at a time
template <class Visit>
void for_full_blocks(WideRows& data, Digits digits, Workers& workers, const Visit& visit) {
  std::vector<Index> full;
  for (Index j = 0; j < data.features(); ++j) {
    if (!data.is_thin(j)) full.push_back(j);
  }
  const Index count = std::ssize(full);
  const Matrix block = data.make_block(std::min(count, kTermsPerRun), digits);
  for (Index first = 0; first < count; first += kTermsPerRun) {
    workers.checkpoint();
    const Index width = std::min(kTermsPerRun, count - first);
    // A column that needs no remainders may be left with any.
    fill_zero(block);
    for (Index j = 0; j < width; ++j) data.read(full[first + j], block.column_range(j, 1));
    visit(std::span(full).subspan(first, width), block.block(0, 0, data.tally().rows, width));
  }
}

}  // namespace

Matrix thin_row_products(WideRows& data, Digits digits, Workers& workers) {
  constexpr Index kTaskRows = 64;
  const Index n = data.tally().rows;
  const HeldEntries& entries = data.entries();
  const PowerOfTwo scale(-data.scaling().exponent[0]);
  const View roots = data.roots();
  const Matrix products = Matrix::zeros(n, n, Digits::extended);
  workers.for_ranges(n, kTaskRows, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      for (const auto& [j, own] : entries.row(i)) {
        if (!data.is_thin(j)) continue;
        for (const auto& [r, other] : entries.column(j)) {
          if (r > i) break;
          products.set(r, i, products.get(r, i) + exact_product(scale(own), scale(other)));
        }
      }
      for (Index r = 0; data.is_weighted() && r <= i; ++r) {
        if (products(r, i) == 0) continue;
        products.set(r, i, products.get(r, i) * roots.get(r) * roots.get(i));
      }
    }
  });
  Matrix rounded;
  for_full_blocks(data, digits, workers, [&](std::span<const Index>, const Operand& values) {
    if (digits == Digits::extended) {
      return multiply(products, Update::add, values, values.transpose(), workers, Part::upper);
    }
    if (rounded.empty()) rounded = Matrix::zeros(n, n, Digits::float64);
    multiply(rounded, Update::assign, values, values.transpose(), workers, Part::upper);
    workers.for_ranges(n, kTaskRows, [&](Index j, Index width) {
      kernels().add(products.block(0, j, j + width, width), rounded.block(0, j, j + width, width));
    });
  });
  return products;
}

Matrix thin_fitted_rows(WideRows& data, const View& slopes, const View* multipliers,
                        Workers& workers) {
  const Index n = data.tally().rows, k = slopes.columns;
  const PowerOfTwo scale(-data.scaling().exponent[0]);
  const View roots = data.roots();
  const Matrix fitted = Matrix::zeros(n, k, Digits::extended);
  workers.for_each(k, [&](Index t, int) {
    std::vector<Extended> weighted(n);
    for (Index i = 0; multipliers && i < n; ++i)
      weighted[i] = multipliers->get(i, t) * roots.get(i);
    for (Index j = 0; j < data.features(); ++j) {
      if (!data.is_thin(j)) continue;
      const auto column = data.entries().column(j);
      if (multipliers) {
        Extended slope{};
        for (const auto& [i, value] : column) slope = slope + weighted[i] * extended(scale(value));
        slopes.set(j, t, slope);
      }
      for (const auto& [i, value] : column) {
        fitted.set(i, t, fitted.get(i, t) + slopes.get(j, t) * extended(scale(value)));
      }
    }
    for (Index i = 0; i < n; ++i) fitted.set(i, t, fitted.get(i, t) * roots.get(i));
  });
  for_full_blocks(data, Digits::extended, workers, [&](auto columns, const Operand& values) {
    const Matrix own(values.columns, k, Digits::extended);
    if (multipliers) multiply(own, Update::assign, values.transpose(), *multipliers, workers);
    for (Index j = 0; j < own.rows; ++j) {
      if (multipliers) copy(slopes.row_range(columns[j], 1), own.row_range(j, 1));
      copy(own.row_range(j, 1), slopes.row_range(columns[j], 1));
    }
    multiply(fitted, Update::add, values, own, workers);
  });
  return fitted;
}

}  // namespace fast_ols
