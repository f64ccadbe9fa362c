#include "core/support/thread_count.hpp"

#if defined(__linux__)
#include <sched.h>
#elif defined(_WIN32)
#include <windows.h>
#endif

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <thread>

namespace fast_ols {
namespace {

int allowed_cpus() {
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#elif defined(_WIN32)
  // The masks describe one group of 64 CPUs, so they count only if the process has been confined.
  DWORD_PTR allowed, all;
  if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed && allowed != all)
    return std::popcount(allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

long long asked_threads() {
  if (const int limit = thread_limit; limit > 0) return limit;
  const char* setting = std::getenv("OMP_NUM_THREADS");
  return setting ? std::strtoll(setting, nullptr, 10) : 0;
}

int within(int threads, long long limit) {
  return limit > 0 && limit < threads ? static_cast<int>(limit) : threads;
}

}  // namespace

std::atomic<int> thread_limit = 0, cpu_quota = 0;

int default_threads() { return within(within(allowed_cpus(), cpu_quota), asked_threads()); }

}  // namespace fast_ols
