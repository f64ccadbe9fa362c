// Reads a user's cells as float64. Only this file knows dtypes.
#pragma once

#include "kernels/simd.hpp"

namespace fast_ols {
namespace {

// Each reader turns the cell at an offset into a double. Loads go through memcpy, so that
// unaligned data is legal.
template <class T>
struct Native {
  using Type = T;
  static constexpr Index kSize = sizeof(T);
  FAST_OLS_INLINE static double read(const char* data, Index at) {
    return static_cast<double>(load<T>(data + at));
  }
};

// numpy counts any nonzero byte as True.
struct Boolean {
  static constexpr Index kSize = 1;
  FAST_OLS_INLINE static double read(const char* data, Index at) {
    // The same as != 0, for which GCC branches.
    return (load<std::uint8_t>(data + at) + 255) >> 8;
  }
};

struct Bit {
  static constexpr Index kSize = 1;
  FAST_OLS_INLINE static double read(const char* data, Index at) {
    return (data[at >> 3] >> (at & 7)) & 1;
  }
};

struct Half {
  static constexpr Index kSize = 2;
  FAST_OLS_INLINE static double read(const char* data, Index at) {
    // Moved to float32's bit positions, a half is right but for the exponent's bias.
    const std::uint32_t bits = load<std::uint16_t>(data + at);
    const std::uint32_t infinite = (bits & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
    const std::uint32_t moved = (bits & 0x8000) << 16 | (bits & 0x7fff) << 13 | infinite;
    return static_cast<double>(load<float>(&moved)) * 0x1p112;
  }
};

template <class Reader>
struct Swapped {
  FAST_OLS_INLINE static double read(const char* data, Index at) {
    char bytes[Reader::kSize];
    for (Index i = 0; i < Reader::kSize; ++i) bytes[i] = data[at + Reader::kSize - 1 - i];
    return Reader::read(bytes, 0);
  }
};

// Whether a vector of the cells' own type converts to float64 in one instruction.
template <class Reader>
constexpr bool kConvertsWhole = Reader::kSize >= 4;

template <class Reader, class Bytes>
FAST_OLS_INLINE Doubles converted(Bytes cells) {
  using Own = Vector<typename Reader::Type, kLanes>;
  static_assert(sizeof(Own) == sizeof(Bytes));
#if defined(__AVX512F__)
  // GCC would convert each half by itself.
  if constexpr (std::is_same_v<Reader, Native<float>>)
    return _mm512_maskz_cvtps_pd(0xff, load<Own>(&cells));
#elif defined(__AVX__)
  if constexpr (std::is_same_v<Reader, Native<float>>) return _mm256_cvtps_pd(load<Own>(&cells));
#endif
  return __builtin_convertvector(load<Own>(&cells), Doubles);
}

// Calls job.run<Reader>() for a type that is worth vector code, else job.run_strided<Reader>().
template <class Job>
void with_reader(const Job& job) {
  const auto rare = [&]<class Reader>(Reader) {
    if (job.cells.byte_swapped) return job.template run_strided<Swapped<Reader>>();
    job.template run_strided<Reader>();
  };
  const auto common = [&]<class Reader>(Reader reader) {
    job.cells.byte_swapped ? rare(reader) : job.template run<Reader>();
  };
  switch (job.cells.type) {
    case Scalar::float64: return common(Native<double>{});
    case Scalar::float32: return common(Native<float>{});
    case Scalar::float16: return rare(Half{});
    case Scalar::long_double: return rare(Native<long double>{});
    case Scalar::int8: return common(Native<std::int8_t>{});
    case Scalar::int16: return common(Native<std::int16_t>{});
    case Scalar::int32: return common(Native<std::int32_t>{});
    case Scalar::int64: return common(Native<std::int64_t>{});
    case Scalar::uint8: return common(Native<std::uint8_t>{});
    case Scalar::uint16: return common(Native<std::uint16_t>{});
    case Scalar::uint32: return common(Native<std::uint32_t>{});
    case Scalar::uint64: return common(Native<std::uint64_t>{});
    case Scalar::boolean: return common(Boolean{});
    case Scalar::bit: return job.template run_strided<Bit>();
  }
}

}  // namespace
}  // namespace fast_ols
