#include "core/data/coded_columns.hpp"

#include <algorithm>
#include <stdexcept>

#include "core/support/tolerances.hpp"

namespace fast_ols {
namespace {

// Slots are numbered in 32 bits, and each has a name in Python.
constexpr Index kMostSlots = Index{1} << 28;

template <class Size>
Index product_over(const std::vector<Factor>& factors, const Size& size) {
  Index count = 1;
  for (const Factor& factor : factors) {
    if (size(factor) > kMostSlots || (count *= size(factor)) > kMostSlots) {
      throw std::invalid_argument("a term has too many columns");
    }
  }
  return count;
}

// Codes as whole numbers, with `limit` for any that is missing or not below it.
void read_codes(const Table& cells, Rows rows, Index limit, std::int32_t* codes) {
  double values[kMaxPanelRows];
  cells.read(rows, 0, {values, nullptr, rows.count, 1, kMaxPanelRows});
  const auto beyond = static_cast<double>(limit);
  for (Index i = 0; i < rows.count; ++i) {
    const double below = values[i] < beyond ? values[i] : beyond;
    codes[i] = static_cast<std::int32_t>(below < 0 ? beyond : below);
  }
}

// Gives each row's entries one successor for each of the factor's columns.
void multiply_by_numbers(const Factor& factor, Rows rows, Index stride, Index& per_row,
                         Entries& entries) {
  const Index width = factor.width;
  const Matrix numbers(rows.count, width, Digits::float64);
  factor.cells.read(rows, 0, numbers);
  if (width == 1 && entries.values.empty() && per_row == 1) {
    return entries.values.assign(numbers.hi, numbers.hi + rows.count);
  }
  entries.values.resize(entries.size(), 1.0);
  entries.values.resize(entries.size() * width);
  entries.slots.resize(entries.size() * width);
  for (Index i = rows.count - 1; i >= 0; --i) {
    for (Index at = per_row * width - 1; at >= 0; --at) {
      const Index j = at / per_row, from = i * per_row + at % per_row,
                  to = i * per_row * width + at;
      const std::int32_t slot = entries.slots[from];
      entries.slots[to] = slot < 0 ? slot : slot + static_cast<std::int32_t>(j * stride);
      entries.values[to] = entries.values[from] * numbers(i, j);
    }
  }
  per_row *= width;
}

}  // namespace

CodedColumns::CodedColumns(std::vector<Factor> factors)
    : SparseColumns(factors.at(0).cells.rows(),
                    product_over(factors, [](const Factor& f) { return f.columns(); })),
      factors_(std::move(factors)),
      stored_unit_(kStoredDoubleUnit) {
  product_over(factors_, [](const Factor& f) { return f.width; });
  double narrow_units = 0;
  for (Factor& factor : factors_) {
    const auto is_valid = [&](std::int32_t slot) {
      return slot >= Factor::kMissing && slot < factor.width;
    };
    if (factor.cells.rows() != rows() || !std::ranges::all_of(factor.slot_of_code, is_valid) ||
        factor.cells.features() != (factor.is_coded ? 1 : factor.width)) {
      throw std::invalid_argument("the factors of a term do not fit together");
    }
    factor.slot_of_code.push_back(Factor::kMissing);
    if (factor.is_coded) continue;
    per_row_ *= factor.width;
    double unit = 0;
    for (Index j = 0; j < factor.width; ++j) unit = std::max(unit, factor.cells.stored_unit(j));
    if (unit > kStoredDoubleUnit) narrow_units += unit;
  }
  stored_unit_ = std::max(stored_unit_, narrow_units);
  if (std::ranges::any_of(factors_, [](const Factor& f) { return !f.contrasts.empty(); })) {
    mix_contrasts();
  }
}

// The Kronecker product of the factors' contrasts, without its zeros.
void CodedColumns::mix_contrasts() {
  contrasts_ = {{{0, 1.0}}};
  Index stride = 1;
  for (const Factor& factor : factors_) {
    Contrasts joint;
    for (Index slot = 0; slot < factor.width; ++slot) {
      const bool plain = factor.contrasts.empty();
      for (const std::vector<Contrast>& earlier : contrasts_) {
        std::vector<Contrast>& shares = joint.emplace_back();
        for (Index j = plain ? slot : 0; j < (plain ? slot + 1 : factor.columns()); ++j) {
          const double own = plain ? 1 : factor.contrasts(slot, j);
          for (Index s = 0; own != 0 && s < std::ssize(earlier); ++s) {
            shares.push_back({static_cast<std::int32_t>(earlier[s].column + j * stride),
                              earlier[s].factor * own});
          }
        }
      }
    }
    contrasts_ = std::move(joint);
    stride *= factor.columns();
  }
}

void CodedColumns::list(Rows rows, Entries& out) const {
  out.rows = rows.count;
  out.slots.resize(rows.count);
  if (!factors_[0].is_coded) std::ranges::fill(out.slots, 0);
  out.values.clear();
  out.remainders.clear();
  Index stride = 1, per_row = 1;
  for (const Factor& factor : factors_) {
    if (factor.is_coded) {
      std::int32_t codes[kMaxPanelRows];
      read_codes(factor.cells, rows, std::ssize(factor.slot_of_code) - 1, codes);
      const std::int32_t* slot_of = factor.slot_of_code.data();
      std::int32_t* slots = out.slots.data();
      const auto step = static_cast<std::int32_t>(stride);
      if (&factor == factors_.data()) {
        for (Index i = 0; i < rows.count; ++i) slots[i] = slot_of[codes[i]];
      } else {
        for (Index i = 0; i < rows.count; ++i) {
          const std::int32_t own = slot_of[codes[i]];
          for (Index at = i * per_row; at < (i + 1) * per_row; ++at) {
            // kMissing is the least, so it wins over a base level.
            slots[at] = (own | slots[at]) < 0 ? std::min(own, slots[at]) : slots[at] + own * step;
          }
        }
      }
    } else {
      multiply_by_numbers(factor, rows, stride, per_row, out);
    }
    stride *= factor.width;
  }

  out.starts.resize(per_row == 1 ? 0 : rows.count + 1);
  for (Index i = 0; i < std::ssize(out.starts); ++i)
    out.starts[i] = static_cast<std::int32_t>(i * per_row);
  const auto sink = static_cast<std::int32_t>(slots());
  std::int32_t missing = 0;
  for (const std::int32_t slot : out.slots) missing |= slot == Factor::kMissing;
  const View values{out.values.data(), nullptr, std::ssize(out.values), 1, 0};
  if (missing || !is_finite(values)) {
    out.values.resize(out.size(), 1.0);
    for (Index at = 0; at < out.size(); ++at) {
      if (out.slots[at] == Factor::kMissing && !std::isinf(out.values[at])) out.values[at] = kNan;
      if (!std::isfinite(out.values[at])) out.slots[at] = std::max(out.slots[at], 0);
    }
  }
  for (std::int32_t& slot : out.slots) slot = slot < 0 ? sink : slot;
}

std::vector<std::uint8_t> occurring_codes(const Table& codes, Index count, const bool* used) {
  constexpr Index kRowsBetweenLooks = 64 * kMaxPanelRows;
  std::vector<std::uint8_t> occurs(count + 1);
  for (Index first = 0, next_look = 0; first < codes.rows(); first += kMaxPanelRows) {
    if (first >= next_look) {
      if (std::find(occurs.begin(), occurs.end(), 0) - occurs.begin() >= count) break;
      next_look = first + std::max(kRowsBetweenLooks, count);
    }
    const Rows rows = codes.all_rows().part(first, kMaxPanelRows);
    std::int32_t some[kMaxPanelRows];
    read_codes(codes, rows, count, some);
    for (Index i = 0; i < rows.count; ++i) occurs[!used || used[first + i] ? some[i] : count] = 1;
  }
  occurs.pop_back();
  return occurs;
}

}  // namespace fast_ols
