#include "core/labels.hpp"

#include <bit>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <string_view>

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

// A label of up to eight bytes is its own digest. Width 0 stands for any other.
template <std::size_t Width>
std::vector<Index> encode(const Labels& labels, std::int32_t* codes, Workers& workers) {
  const auto text = [&](Index row) {
    return std::string_view(labels.data + row * labels.stride, Width ? Width : labels.width);
  };
  Codebook book;
  std::vector<Index> first_rows;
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
