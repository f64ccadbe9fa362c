// Absorbed effects and instruments.
#include "bindings/bindings.hpp"

namespace fast_ols {

void register_effects(py::module_&) {}

}  // namespace fast_ols
