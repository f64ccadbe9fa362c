// Chooses the kernels for the CPU at hand.
#include <array>
#include <atomic>
#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "kernels/cpu.hpp"
#include "kernels/kernels.hpp"

namespace fast_ols {

extern const Kernels kernels_sse2, kernels_avx2, kernels_avx512, kernels_neon, kernels_generic,
    kernels_emulated512;

namespace {

#if defined(__x86_64__)
struct Extensions {
  bool avx2 = false, avx512 = false;
};

bool has(unsigned found, unsigned wanted) { return (found & wanted) == wanted; }

// Asks the CPU itself: on Windows, __builtin_cpu_supports silently finds nothing.
Extensions usable_extensions() {
  unsigned a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return {};
  // XCR0 tells which registers the operating system saves when it switches threads.
  constexpr unsigned kYmm = 0x06, kZmm = 0xe0;
  unsigned saved;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
#if defined(__APPLE__)
  saved |= kZmm;  // macOS starts to save these when a thread first uses them.
#endif
  if (!has(saved, kYmm) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has(b, bit_AVX2)) return {};
  return {.avx2 = true,
          .avx512 =
              has(saved, kZmm) && has(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL | bit_AVX512BW)};
}

bool is_zen() {
  unsigned a, b, c, d;
  if (!__get_cpuid(0, &a, &b, &c, &d) || b != signature_AMD_ebx) return false;
  constexpr unsigned kFirstZenFamily = 0x17;
  return __get_cpuid(1, &a, &b, &c, &d) && (a >> 8 & 0xf) + (a >> 20 & 0xff) >= kFirstZenFamily;
}
#else
bool is_zen() { return false; }
#endif

std::atomic<bool> separate_adders = is_zen();

}  // namespace

bool has_separate_adders() { return separate_adders; }
void assume_separate_adders(bool separate) { separate_adders = separate; }

const Kernels* const* available_kernels() {
  static const auto tables = [] {
    std::array<const Kernels*, 5> found{};
    auto next = found.begin();
#if defined(__x86_64__)
    const Extensions usable = usable_extensions();
    if (usable.avx512) *next++ = &kernels_avx512;
    if (usable.avx2) *next++ = &kernels_avx2;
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
std::atomic<const Kernels*> chosen = available_kernels()[0];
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
