// The sums of one pass as they are, before any judgement, so that tests can measure their rounding.
#include "bindings/bindings.hpp"
#include "core/solve/judge.hpp"

namespace fast_ols {

void register_sums(py::module_& module) {
  py::enum_<Precision>(module, "Precision")
      .value("float32", Precision::float32)
      .value("float64", Precision::float64)
      .value("extended", Precision::extended);
  module.def("assumed_noise", [](Precision precision, Index features) {
    return precision == Precision::extended ? kExtendedNoise : noise_of(precision, features);
  });
  module.def("cross_products",
             [](py::handle x, py::handle y, py::handle weights, Precision precision, int threads) {
               const Table table = to_table(x, y, weights);
               const Sums sums = released(threads, [&](Workers& workers) {
                 return cross_products(table, table.all_rows(),
                                       {Scaling(table.columns()), precision}, workers);
               });
               return to_exact_array(sums.products);
             });
}

}  // namespace fast_ols
