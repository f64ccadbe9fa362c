// Sums over the rows for diagnostic tests.
#include "bindings/bindings.hpp"

namespace fast_ols {

void register_diagnostics(py::module_&) {}

}  // namespace fast_ols
