// Influence, tests of the residuals and near dependences.
#include "bindings/inference.hpp"
#include "bindings/options.hpp"
#include "core/inference/independent_columns.hpp"
#include "core/inference/influence.hpp"
#include "core/inference/near_dependence.hpp"
#include "core/inference/residual_tests.hpp"

namespace fast_ols {
namespace {

// Runs work(the fit's rows) without the GIL.
template <class Work>
auto on_rows(const Solution& solution, const Table& table, Index target, const Settings& settings,
             const Work& work) {
  check_columns(table, solution);
  if (solution.through_rows || target < 0 || target >= table.targets())
    throw py::value_error("the fit has no residuals for this target");
  return released(settings.threads, [&](Workers& workers) {
    FittedRows rows(table, solution, target, settings.reading.missing, settings.frequency, workers);
    return work(rows);
  });
}

py::tuple measure_influence(const Solution& solution, py::handle x, py::handle y,
                            py::handle weights, Index target, const Settings& settings) {
  const Table table = to_table(x, y, weights);
  const auto result = new_array(table.rows(), kInfluenceColumns);
  const Index exact = on_rows(solution, table, target, settings,
                              [&](FittedRows& rows) { return influence(rows, result.second); });
  return py::make_tuple(result.first, exact);
}

py::array_t<double> run_tests(const Solution& solution, py::handle x, py::handle y,
                              py::handle weights, Index target, Index lags,
                              const Settings& settings) {
  if (lags < 0) throw py::value_error("lags must not be negative");
  const ResidualTests tests = on_rows(solution, to_table(x, y, weights), target, settings,
                                      [&](FittedRows& rows) { return test_residuals(rows, lags); });
  const auto [array, view] = new_array(3, 5);
  Index j = 0;
  for (const TestValue& test : {tests.breusch_pagan, tests.durbin_watson, tests.breusch_godfrey,
                                tests.jarque_bera, tests.reset}) {
    view(0, j) = test.statistic;
    view(1, j) = test.df;
    view(2, j++) = test.df_resid;
  }
  return array;
}

}  // namespace

void register_diagnostics(py::module_& module) {
  register_error<OtherRows>(module, "OtherRows",
                            [](const OtherRows& error) { return py::make_tuple(error.rows); });
  module.def("influence", measure_influence);
  module.def("test_residuals", run_tests);
  module.def("on_independent_columns", [](const Solution& solution, const Settings& settings) {
    if (solution.through_rows) throw py::value_error("the fit has no basis");
    return released(settings.threads,
                    [&](Workers& workers) { return on_independent_columns(solution, workers); });
  });
  module.def("are_estimable",
             [](const Solution& solution, py::handle given, const Settings& settings) {
               const View factors = view_of_array(given, solution.features(), -1);
               return released(settings.threads, [&](Workers& workers) {
                 return are_estimable(solution, factors, workers);
               });
             });
  module.def("nearly_dependent", [](const Solution& solution, const Settings& settings) {
    return to_array(released(
        settings.threads, [&](Workers& workers) { return nearly_dependent(solution, workers); }));
  });
}

}  // namespace fast_ols
