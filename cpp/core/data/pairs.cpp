#include "core/data/pairs.hpp"

#include <bit>
#include <stdexcept>

#include "core/data/labels.hpp"
#include "core/support/matrix.hpp"

namespace fast_ols {
namespace {

constexpr Index kTaskRows = 1 << 16;

// Two rounds of multiplying and folding, after which every bit depends on all of the number's.
std::vector<std::uint32_t> scrambled(std::span<const std::int64_t> numbers, std::uint64_t seed) {
  constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;  // 2^64 over the golden ratio
  std::vector<std::uint32_t> result;
  for (const std::int64_t number : numbers) {
    std::uint64_t bits = (static_cast<std::uint64_t>(number) + seed) * kGolden;
    bits = (bits ^ bits >> 32 ^ seed << 20) * kGolden;
    result.push_back(static_cast<std::uint32_t>((bits ^ bits >> 29) * kGolden >> 32));
  }
  return result;
}

}  // namespace

void mark_pairs(const NumberedLabels& first, const NumberedLabels& second, std::uint32_t* marks,
                Workers& workers) {
  const std::vector<std::uint32_t> left = scrambled(first.numbers, 1),
                                   right = scrambled(second.numbers, 2);
  workers.for_ranges(std::ssize(first.codes), kTaskRows, [&](Index begin, Index count) {
    for (Index i = begin; i < begin + count; ++i)
      marks[i] = left.at(first.codes[i]) + right.at(second.codes[i]);
  });
}

std::vector<std::uint8_t> table_of_repeats(std::span<const std::uint32_t> sorted) {
  std::uint64_t repeats = 0;
  for (std::size_t i = 1; i < sorted.size(); ++i) repeats += sorted[i] == sorted[i - 1];
  const std::uint64_t bits = std::min(std::bit_ceil(64 * (repeats + 1)), std::uint64_t{1} << 32);
  std::vector<std::uint8_t> table(bits / 8);
  for (std::size_t i = 1; i < sorted.size(); ++i) {
    const std::uint64_t bit = sorted[i] * bits >> 32;
    if (sorted[i] == sorted[i - 1]) table[bit / 8] |= 1 << bit % 8;
  }
  return table;
}

std::vector<Index> encode_shared_pairs(const NumberedLabels& first, const NumberedLabels& second,
                                       std::span<const std::uint8_t> repeats, std::int32_t* codes,
                                       Workers& workers) {
  const Index rows = std::ssize(first.codes);
  const std::uint64_t bits = 8 * std::uint64_t{repeats.size()};
  constexpr Index kSize = sizeof(std::int64_t);
  const auto pair_of = [&](Index i) {
    return first.codes[i] * std::ssize(second.numbers) + second.codes[i];
  };
  if (repeats.empty()) {
    const std::shared_ptr<void> storage = allocate(rows * kSize);
    auto* pairs = static_cast<std::int64_t*>(storage.get());
    for (Index i = 0; i < rows; ++i) pairs[i] = pair_of(i);
    return encode_labels({reinterpret_cast<const char*>(pairs), rows, kSize, kSize}, codes,
                         workers);
  }
  auto* marks = reinterpret_cast<std::uint32_t*>(codes);
  mark_pairs(first, second, marks, workers);
  std::atomic<Index> shared = 0;
  workers.for_ranges(rows, kTaskRows, [&](Index begin, Index count) {
    Index found = 0;
    for (Index i = begin; i < begin + count; ++i) {
      const std::uint64_t bit = marks[i] * bits >> 32;
      const int repeated = repeats[bit / 8] >> bit % 8 & 1;
      codes[i] = repeated - 1;
      found += repeated;
    }
    shared += found;
  });

  // One place to spare lets these loops go without a branch.
  std::vector<std::int64_t> pairs(shared + 1);
  for (Index i = 0, at = 0; i < rows; at += codes[i++] + 1) {
    pairs[at] = pair_of(i);
  }
  std::vector<std::int32_t> own(shared + 1);
  std::vector<Index> first_rows = encode_labels(
      {reinterpret_cast<const char*>(pairs.data()), shared, kSize, kSize}, own.data(), workers);
  first_rows.push_back(0);
  for (Index i = 0, at = 0, next = 0; i < rows; ++i) {
    const bool is_shared = codes[i] == 0;
    codes[i] = is_shared ? own[at] : -1;
    first_rows[next] = i;
    next += codes[i] == next;
    at += is_shared;
  }
  first_rows.pop_back();
  return first_rows;
}

}  // namespace fast_ols
