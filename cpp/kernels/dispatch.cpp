// Chooses the kernels for the CPU at hand.
#include <array>
#include <cstring>

#include "kernels/kernels.hpp"

namespace fast_ols {

extern const Kernels kernels_sse2, kernels_avx2, kernels_avx512, kernels_neon, kernels_generic,
    kernels_emulated512;

const Kernels* const* available_kernels() {
  static const auto tables = [] {
    std::array<const Kernels*, 5> found{};
    auto next = found.begin();
#if defined(__x86_64__)
    // These checks include the operating system's support for the wider registers.
    __builtin_cpu_init();
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
      *next++ = &kernels_avx512;
    }
    if (avx2) *next++ = &kernels_avx2;
    *next++ = &kernels_sse2;
#elif defined(__aarch64__)
    *next++ = &kernels_neon;
#else
    *next++ = &kernels_generic;
#endif
#if defined(FAST_OLS_EMULATE_512)
    *next++ = &kernels_emulated512;
#endif
    return found;
  }();
  return tables.data();
}

namespace {
const Kernels* chosen = available_kernels()[0];
}

const Kernels& kernels() { return *chosen; }

bool use_kernels(const char* name) {
  for (const Kernels* const* table = available_kernels(); *table; ++table) {
    if (std::strcmp((*table)->name, name) == 0) {
      chosen = *table;
      return true;
    }
  }
  return false;
}

}  // namespace fast_ols
