#include <pybind11/pybind11.h>

namespace fast_ols {

// Each is defined in the file of its name.
void register_runtime(pybind11::module_& module);
void register_fit(pybind11::module_& module);
void register_sums(pybind11::module_& module);
void register_columns(pybind11::module_& module);
void register_state(pybind11::module_& module);
void register_inference(pybind11::module_& module);
void register_robust(pybind11::module_& module);
void register_arrow(pybind11::module_& module);
void register_labels(pybind11::module_& module);
void register_many(pybind11::module_& module);
void register_effects(pybind11::module_& module);
void register_penalties(pybind11::module_& module);
void register_diagnostics(pybind11::module_& module);

}  // namespace fast_ols

PYBIND11_MODULE(_core, module, pybind11::mod_gil_not_used()) {
  module.doc() = "The compiled core of fast_ols. Private: see _core.pyi.";
  fast_ols::register_runtime(module);
  fast_ols::register_fit(module);
  fast_ols::register_sums(module);
  fast_ols::register_columns(module);
  fast_ols::register_state(module);
  fast_ols::register_inference(module);
  fast_ols::register_robust(module);
  fast_ols::register_arrow(module);
  fast_ols::register_labels(module);
  fast_ols::register_many(module);
  fast_ols::register_effects(module);
  fast_ols::register_penalties(module);
  fast_ols::register_diagnostics(module);
}
