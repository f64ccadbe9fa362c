#include "core/data/labels.hpp"

#include <bit>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <tuple>

namespace fast_ols {
namespace {

// An open-addressed table from a label's 64-bit digest to its code.
class Codebook {
 public:
  // Returns the code of the entry with this digest for which same(code) holds, adding it if new.
  template <class Same>
  std::int32_t find(std::uint64_t digest, const Same& same) {
    for (std::size_t at = home(digest);; at = (at + 1) & (slots_.size() - 1)) {
      Slot& slot = slots_[at];
      if (slot.code >= 0 && slot.digest == digest && same(slot.code)) return slot.code;
      if (slot.code >= 0) continue;
      if (size_ == std::numeric_limits<std::int32_t>::max())
        throw std::length_error("too many labels");
      slot = {digest, size_++};
      if (2 * static_cast<std::size_t>(size_) > slots_.size()) grow();
      return size_ - 1;
    }
  }

 private:
  struct Slot {
    std::uint64_t digest = 0;
    std::int32_t code = -1;
  };

  // Multiplying by 2^64 over the golden ratio spreads evenly spaced integers over the table.
  std::size_t home(std::uint64_t digest) const {
    return ((digest ^ (digest >> 32)) * 0x9e3779b97f4a7c15) >>
           (64 - std::countr_zero(slots_.size()));
  }

  void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(4 * slots_.size()));
    for (const Slot& slot : old) {
      if (slot.code < 0) continue;
      std::size_t at = home(slot.digest);
      while (slots_[at].code >= 0) at = (at + 1) & (slots_.size() - 1);
      slots_[at] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(1024);
  std::int32_t size_ = 0;
};

// Integers within a range no longer than their number need no hashing. Returns false for others.
template <class Integer>
bool encode_by_value(const Labels labels, std::int32_t* codes, std::vector<Index>& first_rows,
                     Workers& workers) {
  constexpr Index kChunk = 1 << 12;
  const auto value = [&](Index row) {
    Integer label;
    std::memcpy(&label, labels.data + row * labels.stride, sizeof label);
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(label));
  };
  if (labels.count < kChunk || labels.count > std::numeric_limits<std::int32_t>::max())
    return false;
  // The table covers this range on each side of the first label. Only pages in use are touched.
  const auto reach = static_cast<std::uint64_t>(labels.count), least = value(0) - reach;
  const std::unique_ptr<std::int32_t, void (*)(void*)> table(
      static_cast<std::int32_t*>(std::calloc(2 * reach, sizeof(std::int32_t))), std::free);
  if (!table) throw std::bad_alloc();
  for (Index first = 0; first < labels.count; first += 16 * kChunk) {
    workers.checkpoint();
    for (Index row = first, end = std::min(first + 16 * kChunk, labels.count); row < end; ++row) {
      const std::uint64_t place = value(row) - least;
      if (place >= 2 * reach) return false;
      std::int32_t& number = table.get()[place];  // the code plus one
      if (number == 0) [[unlikely]] {
        first_rows.push_back(row);
        number = static_cast<std::int32_t>(first_rows.size());
      }
      codes[row] = number - 1;
    }
  }
  return true;
}

// A label of up to eight bytes is its own digest. Width 0 stands for any other.
template <std::size_t Width>
std::vector<Index> encode(const Labels& labels, std::int32_t* codes, Workers& workers) {
  const auto text = [&](Index row) {
    return std::string_view(labels.data + row * labels.stride, Width ? Width : labels.width);
  };
  std::vector<Index> first_rows;
  if constexpr (Width > 0) {
    using Integers = std::tuple<std::int8_t, std::int16_t, std::int32_t, std::int64_t>;
    using Integer = std::tuple_element_t<std::countr_zero(Width), Integers>;
    if (encode_by_value<Integer>(labels, codes, first_rows, workers)) return first_rows;
    first_rows.clear();
  }
  Codebook book;
  for (Index row = 0; row < labels.count; ++row) {
    if (row % (1 << 16) == 0) workers.checkpoint();
    if (row > 0 && text(row) == text(row - 1)) {
      codes[row] = codes[row - 1];
      continue;
    }
    std::uint64_t digest = Width ? 0 : std::hash<std::string_view>{}(text(row));
    std::memcpy(&digest, text(row).data(), Width);
    codes[row] = book.find(
        digest, [&](std::int32_t code) { return Width || text(first_rows[code]) == text(row); });
    if (codes[row] == std::ssize(first_rows)) first_rows.push_back(row);
  }
  return first_rows;
}

}  // namespace

std::vector<Index> encode_labels(const Labels& labels, std::int32_t* codes, Workers& workers) {
  switch (labels.width) {
    case 1: return encode<1>(labels, codes, workers);
    case 2: return encode<2>(labels, codes, workers);
    case 4: return encode<4>(labels, codes, workers);
    case 8: return encode<8>(labels, codes, workers);
    default: return encode<0>(labels, codes, workers);
  }
}

}  // namespace fast_ols
