#include "core/data/split_rows.hpp"

#include <cstring>

namespace fast_ols {

Split::Split(const Table& table, const Choice& promotes) {
  std::vector<Index> raised;
  Index next = 0;
  const auto add_dense = [&](Index end) {
    for (; next < end; ++next) in_panel.push_back(next);
  };
  for (const auto& [first, columns] : table.sparse_features()) {
    if (!promotes) break;
    add_dense(first);
    next = first + columns->columns();
    Run& run = runs.emplace_back(Run{columns, first, slots, {}});
    slots += columns->slots() + 1;
    for (Index j = 0; columns->contrasts().empty() && j < columns->columns(); ++j) {
      if (!promotes(first + j, *columns)) continue;
      run.promoted.resize(columns->slots() + 1, -1);
      run.promoted[j] = static_cast<std::int32_t>(promoted++);
      raised.push_back(first + j);
    }
  }
  add_dense(table.features());
  in_panel.insert(in_panel.end(), raised.begin(), raised.end());
}

Matrix Split::lift(const View& coefficients, const Scaling& scaling) const {
  const Matrix result = Matrix::zeros(size(), coefficients.columns, digits_of(coefficients));
  for (Index c = 0; c < result.columns; ++c) {
    Extended constant = coefficients.get(0, c);
    for (Index i = 1; i < leading(); ++i)
      result.set(i, c, coefficients.get(1 + in_panel[i - 1], c));
    for (const Run& run : runs) {
      const View own = coefficients.block(1 + run.first_feature, c, run.columns->columns(), 1);
      const View out = result.block(leading() + run.first_slot, c, run.columns->slots(), 1);
      const double* centre = scaling.centre.data() + run.first_feature;
      if (run.columns->contrasts().empty()) {
        copy(out, own);
        for (Index j = 0; j < std::ssize(run.promoted) - 1; ++j) {
          if (run.promoted[j] >= 0) out.set(j, 0, {});
        }
      } else {
        for (Index slot = 0; slot < out.rows; ++slot) {
          Extended sum{};
          run.columns->for_columns_of(
              slot, [&](Index j, double factor) { sum = sum + own.get(j) * extended(factor); });
          out.set(slot, 0, sum);
        }
      }
      const View centres{const_cast<double*>(centre), nullptr, own.rows, 1, own.rows};
      constant = constant - dot(centres, 0, run.columns->contrasts().empty() ? out : own, 0);
    }
    result.set(0, c, constant);
  }
  return result;
}

// The promoted columns of the rows that were listed last.
class EntryReader::Promoted : public ComputedColumns {
 public:
  Promoted(Index height, Index width)
      : ComputedColumns(height, width), cells(kMaxPanelRows, width, Digits::float64) {}

  void read(Rows some, Index first, const View& out) const override {
    copy(out, cells.block(some.begin - begin, first, out.rows, out.columns));
  }
  double stored_unit(Index) const override { return 0; }

  Matrix cells;
  Index begin = 0;
};

EntryReader::EntryReader(const Table& table, const Split& split, const Scaling& scaling)
    : split_(split), scaling_(0), entries_(split.runs.size()) {
  const Index plain = std::ssize(split.in_panel) - split.promoted;
  for (Index i = 0, next; i < plain; i = next) {
    for (next = i + 1; next < plain && split.in_panel[next] == split.in_panel[next - 1] + 1;)
      ++next;
    dense_.add_columns(table, Table::Role::feature, split.in_panel[i], next - i);
  }
  if (split.promoted) {
    promoted_ = std::make_shared<Promoted>(table.rows(), split.promoted);
    dense_.add_computed(Table::Role::feature, promoted_);
  }
  dense_.add_columns(table, Table::Role::target, table.features(), table.targets());
  dense_.add_columns(table, Table::Role::weight, table.columns(), table.weighted());

  const auto add_column = [&](Index j) {
    scaling_.centre.push_back(scaling.centre[j]);
    scaling_.exponent.push_back(scaling.exponent[j]);
  };
  for (Index j : split.in_panel) add_column(j);
  for (Index j = table.features(); j < std::ssize(scaling.centre); ++j) add_column(j);
  scaling_.weight_exponent = scaling.weight_exponent;
}

Adjustments EntryReader::list(Rows rows, Adjustments adjustments) {
  if (promoted_) {
    promoted_->begin = rows.begin;
    fill_zero(promoted_->cells.row_range(0, rows.count));
  }
  for (std::size_t r = 0; r < entries_.size(); ++r) {
    const Split::Run& run = split_.runs[r];
    Entries& entries = entries_[r];
    run.columns->list(rows, entries);
    if (!run.promoted.empty()) {
      const auto sink = static_cast<std::int32_t>(run.columns->slots());
      const View cells = promoted_->cells;
      Index kept = 0;
      entries.values.resize(entries.size(), 1.0);
      std::int32_t* slots = entries.slots.data();
      double* values = entries.values.data();
      for (Index i = 0, at = 0; i < rows.count; ++i) {
        for (const Index end = entries.end(i); at < end; ++at) {
          const std::int32_t place = run.promoted[slots[at]];
          if (place >= 0) cells(i, place) += values[at];
          if (place >= 0 && !entries.starts.empty()) continue;
          slots[kept] = place >= 0 ? sink : slots[at];
          values[kept++] = place >= 0 ? 0 : values[at];
        }
        if (!entries.starts.empty()) entries.starts[i + 1] = static_cast<std::int32_t>(kept);
      }
      entries.slots.resize(kept);
      entries.values.resize(kept);
    }
    if (is_finite({entries.values.data(), nullptr, std::ssize(entries.values), 1, 0})) continue;
    if (adjustments.lacking != lacking_) {
      for (Index i = 0; i < rows.count; ++i)
        lacking_[i] = adjustments.lacking && adjustments.lacking[i];
      adjustments.lacking = lacking_;
    }
    entries.for_each([&](Index i, Index at) { lacking_[i] |= std::isnan(entries.values[at]); });
  }
  return adjustments;
}

void EntryReader::weigh(const View& roots, Digits digits) {
  if (entries_.empty()) return;
  const Index rows = entries_[0].rows;
  // The library's comparison uses the CPU's widest vectors.
  if (rows == 0 ||
      (roots(0) == 1 && !std::memcmp(roots.hi, roots.hi + 1, (rows - 1) * sizeof(double))))
    return;
  int all_whole = 1;
  for (Index i = 0; i < rows; ++i) all_whole &= (roots(i) == 1) | (roots(i) == 0);
  for (std::size_t r = 0; r < entries_.size(); ++r) {
    Entries& entries = entries_[r];
    const auto sink = static_cast<std::int32_t>(split_.runs[r].columns->slots());
    entries.for_each([&](Index i, Index at) {
      // An infinity stays, to be reported.
      if (roots(i) != 0 || std::isinf(entries.value(at))) return;
      entries.slots[at] = sink;
      if (!entries.values.empty()) entries.values[at] = 0;
    });
    if (all_whole) continue;
    const bool are_ones = entries.values.empty();
    entries.values.resize(entries.size(), 1.0);
    if (digits == Digits::float64 || (are_ones && !roots.lo)) {
      entries.for_each([&](Index i, Index at) { entries.values[at] *= roots(i); });
      continue;
    }
    entries.remainders.resize(entries.size());
    entries.for_each([&](Index i, Index at) {
      const Extended value = are_ones ? roots.get(i) : roots.get(i) * extended(entries.values[at]);
      entries.values[at] = value.hi;
      entries.remainders[at] = value.lo;
    });
  }
}

void EntryReader::add_product(const View& out, const View& slopes, double sign) const {
  for (std::size_t r = 0; r < entries_.size(); ++r) {
    const Entries& entries = entries_[r];
    for (Index c = 0; c < out.columns; ++c) {
      const View to = out.column_range(c, 1);
      const View own = slopes.block(split_.runs[r].first_slot, c, 0, 1);
      if (out.lo) {
        entries.for_each([&](Index i, Index at) {
          Extended term = own.get(entries.slots[at]);
          if (!entries.values.empty()) term = term * entries.exact_value(at);
          to.set(i, 0, to.get(i) + Extended{sign * term.hi, sign * term.lo});
        });
      } else if (entries.values.empty()) {
        entries.for_each([&](Index i, Index at) { to(i) += sign * own(entries.slots[at]); });
      } else {
        entries.for_each([&](Index i, Index at) {
          to(i) += sign * entries.values[at] * own(entries.slots[at]);
        });
      }
    }
  }
}

}  // namespace fast_ols
