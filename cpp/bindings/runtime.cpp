// Kernels, threads, signals and errors.
#include "bindings/bindings.hpp"
#include "core/data/survey.hpp"
#include "core/support/thread_count.hpp"
#include "kernels/cpu.hpp"

// threadpoolctl finds these by name in the loaded library.
extern "C" {
PYBIND11_EXPORT int fast_ols_get_thread_limit() { return fast_ols::thread_limit; }
PYBIND11_EXPORT void fast_ols_set_thread_limit(int threads) { fast_ols::thread_limit = threads; }
}

namespace fast_ols {

namespace {

// Before Python 3.14, a thread that asks for the GIL during exit is ended by pthread_exit, and
// unwinding it through C++ aborts the process. Such a thread waits for the end instead.
void take_gil(PyThreadState* state) {
  struct Trap {
    bool armed = true;
    ~Trap() {
      while (armed) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } trap;
  PyEval_RestoreThread(state);
  trap.armed = false;
}

}  // namespace

void check_signals() {
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

WithoutGil::WithoutGil() : state_(PyEval_SaveThread()) {}
WithoutGil::~WithoutGil() { take_gil(state_); }

void WithoutGil::poll() {
  take_gil(PyGILState_GetThisThreadState());
  const std::unique_ptr<void, void (*)(void*)> release(Py_None, [](void*) { PyEval_SaveThread(); });
  check_signals();
}

void register_runtime(py::module_& module) {
  register_error<BadValue>(module, "BadValue", [](const BadValue& bad) {
    const char* kinds[] = {"missing", "infinite", "negative"};
    return py::make_tuple(kinds[static_cast<int>(bad.kind)], bad.row, bad.column,
                          bad.rows_with_missing);
  });

  module.def("kernel", [] { return kernels().name; });
  module.def("use_kernel", [](const std::string& name) { return use_kernels(name.c_str()); });
  module.def("available_kernels", [] {
    py::list names;
    for (const Kernels* const* table = available_kernels(); *table; ++table)
      names.append((*table)->name);
    return names;
  });
  module.def("has_separate_adders", has_separate_adders);
  module.def("assume_separate_adders", assume_separate_adders);
  module.def("default_threads", default_threads);
  module.def("set_cpu_quota", [](int cpus) { cpu_quota = cpus; });
  module.def("spin", [](Index steps) {
    return released(1, [&](Workers&) { return kernels().spin(steps); });
  });
}

}  // namespace fast_ols
