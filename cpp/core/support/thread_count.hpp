// How many threads a call uses when it names no number.
#pragma once

#include <atomic>

namespace fast_ols {

// threadpoolctl's limit, and the CPUs' worth of time that a container allows. Zero is no limit.
extern std::atomic<int> thread_limit, cpu_quota;

// `thread_limit`, else OMP_NUM_THREADS, within the quota and the CPUs that this thread may use.
int default_threads();

}  // namespace fast_ols
