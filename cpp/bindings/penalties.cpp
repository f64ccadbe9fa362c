// Penalised fits and their paths.
#include "bindings/bindings.hpp"

namespace fast_ols {

void register_penalties(py::module_&) {}

}  // namespace fast_ols
