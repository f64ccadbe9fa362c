#include "bindings/bindings.hpp"

PYBIND11_MODULE(_core, module) {
  module.doc() = "The compiled core of fast_ols. Private: see _core.pyi.";
  fast_ols::register_runtime(module);
  fast_ols::register_fit(module);
  fast_ols::register_state(module);
  fast_ols::register_inference(module);
  fast_ols::register_arrow(module);
  fast_ols::register_labels(module);
  fast_ols::register_many(module);
}
