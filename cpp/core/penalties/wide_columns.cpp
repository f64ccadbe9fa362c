#include "core/penalties/wide_columns.hpp"

#include <Eigen/Core>

#include "core/data/sparse_columns.hpp"

namespace fast_ols {
namespace {

// Some of the columns of a sparse block that has no contrasts. The block must outlive this.
class ChosenColumns : public SparseColumns {
 public:
  ChosenColumns(const SparseColumns& all, std::vector<Index> chosen)
      : SparseColumns(all.rows(), std::ssize(chosen)),
        all_(all),
        chosen_(std::move(chosen)),
        places_(all.slots() + 1, -1) {
    for (Index j = 0; j < columns(); ++j) places_[chosen_[j]] = static_cast<std::int32_t>(j);
  }

  double stored_unit(Index column) const override { return all_.stored_unit(chosen_[column]); }
  bool is_exclusive() const override { return false; }

  void list(Rows rows, Entries& out) const override {
    Entries entries;
    all_.list(rows, entries);
    out = {rows.count, {0}, {}, {}, {}};
    for (Index i = 0; i < rows.count; ++i) {
      for (Index at = entries.begin(i); at < entries.end(i); ++at) {
        if (places_[entries.slots[at]] < 0) continue;
        out.slots.push_back(places_[entries.slots[at]]);
        out.values.push_back(entries.value(at));
      }
      out.starts.push_back(static_cast<std::int32_t>(out.size()));
    }
  }

 private:
  const SparseColumns& all_;
  std::vector<Index> chosen_;
  std::vector<std::int32_t> places_;
};

// visit(range, its sparse block or null) for consecutive ranges that cover the features
template <class Visit>
void for_kinds(const Table& table, const Visit& visit) {
  Index done = 0;
  for (const auto& [first, sparse] : table.sparse_features()) {
    if (!sparse->contrasts().empty()) continue;
    visit(Range{done, first - done}, nullptr);
    visit(Range{first, sparse->columns()}, sparse);
    done = first + sparse->columns();
  }
  visit(Range{done, table.features() - done}, nullptr);
}

void add_sparse_products(const SparseColumns& columns, Rows rows, const double* v,
                         const View& out) {
  Entries entries;
  for (Index first = 0; first < rows.count; first += kMaxPanelRows) {
    columns.list(rows.part(first, kMaxPanelRows), entries);
    entries.for_each([&](Index i, Index at) {
      const Index j = entries.slots[at];
      if (j == out.rows) return;
      const double term = entries.value(at) * v[first + i];
      // A plain sum of many terms could round by more than the caller allows for.
      out.set(j, 0, out.get(j, 0) + extended(term));
      out(j, 1) += std::abs(term);
    });
  }
}

void add_dense_products(const Table& table, Rows rows, const double* v, bool centred, Range range,
                        const View& out) {
  constexpr Index kColumns = 64;
  const Matrix terms(std::min(rows.count, kMaxPanelRows), kColumns, Digits::float64);
  for (Index j = range.first; j < range.first + range.count; j += kColumns) {
    const Index width = std::min(kColumns, range.first + range.count - j);
    double centre[kColumns] = {};
    if (centred) table.read(rows.part(0, 1), j, {centre, nullptr, 1, width, 1});
    for (Index i = 0; i < rows.count; i += kMaxPanelRows) {
      const Rows part = rows.part(i, kMaxPanelRows);
      table.read(part, j, centre, v + i, terms.block(0, 0, part.count, width));
      for (Index c = 0; c < width; ++c) {
        const Eigen::Map<const Eigen::VectorXd> column(terms.column(c), part.count);
        out(j + c, 0) += column.sum();
        out(j + c, 1) += column.lpNorm<1>();
      }
    }
  }
}

}  // namespace

Table narrowed(const Table& table, const std::vector<Index>& features) {
  Table result;
  for_kinds(table, [&](Range range, const SparseColumns* sparse) {
    std::vector<Index> own(std::ranges::lower_bound(features, range.first),
                           std::ranges::lower_bound(features, range.first + range.count));
    if (sparse && !own.empty()) {
      for (Index& j : own) j -= range.first;
      return result.add_computed(Table::Role::feature,
                                 std::make_shared<ChosenColumns>(*sparse, own));
    }
    for (Index i = 0, end = 0; i < std::ssize(own); i = end) {
      while (end < std::ssize(own) && own[end] - own[i] == end - i) ++end;
      result.add_columns(table, Table::Role::feature, own[i], end - i);
    }
  });
  result.add_columns(table, Table::Role::target, table.features(), table.targets());
  result.add_columns(table, Table::Role::weight, table.columns(), table.weighted());
  return result;
}

std::vector<Index> used_features(const Coefficients& coefficients) {
  std::vector<Index> used;
  for (Index j = 0; j + 1 < coefficients.rows; ++j) {
    bool is_used = false;
    for (Index t = 0; t < coefficients.columns; ++t) is_used |= coefficients(j, t) != 0;
    if (is_used) used.push_back(j);
  }
  return used;
}

Matrix root_weights(const Table& table, Rows rows) {
  const Matrix roots(rows.count, 1, Digits::extended);
  for (Index i = 0; i < rows.count; ++i) {
    double weight = 1;
    if (table.weighted()) table.read(rows.part(i, 1), table.columns(), {&weight, nullptr, 1, 1, 1});
    roots.set(i, 0, square_root(extended(weight)));
  }
  return roots;
}

Matrix weighted_residuals(const Table& whole, Rows rows, const Coefficients& all,
                          Workers& workers) {
  std::vector<Index> used = used_features(all);
  const Table table = narrowed(whole, used);
  used.push_back(whole.features());
  const Matrix coefficients(std::ssize(used), all.columns, Digits::extended);
  for (Index c = 0; c < all.columns; ++c) {
    for (Index i = 0; i < coefficients.rows; ++i) coefficients.set(i, c, all.get(used[i], c));
  }

  constexpr Index kRows = 64, kColumns = 64;
  const Index p = table.features(), k = table.targets(), count = coefficients.columns;
  const Matrix result(rows.count, count, Digits::extended), roots = root_weights(table, rows);
  const auto is_zero = [](double value) { return value == 0; };
  workers.for_ranges(rows.count, kRows, [&](Index first, Index height) {
    const Rows part = rows.part(first, height);
    const View out = result.row_range(first, height);
    const Matrix cells(height, std::max(kColumns, k), Digits::float64);
    table.read(part, p, cells.column_range(0, k));
    for (Index c = 0; c < count; ++c) {
      for (Index i = 0; i < height; ++i) {
        out.set(i, c, extended(cells(i, c % k)) - coefficients.get(p, c));
      }
    }
    for (Index j = 0; j < p; j += kColumns) {
      const View block = cells.column_range(0, std::min(kColumns, p - j));
      table.read(part, j, block);
      for (Index c = 0; c < count; ++c) {
        const View slopes = coefficients.block(j, c, block.columns, 1);
        if (std::all_of(slopes.hi, slopes.hi + slopes.rows, is_zero)) continue;
        multiply(out.column_range(c, 1), Update::subtract, block, slopes);
      }
    }
    for (Index c = 0; table.weighted() && c < count; ++c) {
      for (Index i = 0; i < height; ++i) out.set(i, c, out.get(i, c) * roots.get(first + i));
    }
  });
  return result;
}

Matrix column_products(const Table& table, Rows rows, const double* v, bool centred,
                       Workers& workers) {
  constexpr Index kTaskColumns = 1024;
  const Matrix out = Matrix::zeros(table.features(), 2, Digits::extended);
  for_kinds(table, [&](Range range, const SparseColumns* sparse) {
    if (sparse)
      return add_sparse_products(*sparse, rows, v, out.row_range(range.first, range.count));
    if (range.count == 0) return;
    workers.for_ranges(range.count, kTaskColumns, [&](Index first, Index count) {
      add_dense_products(table, rows, v, centred, {range.first + first, count}, out);
    });
  });
  return out;
}

}  // namespace fast_ols
