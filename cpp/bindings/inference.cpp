// The orthonormal basis and the robust covariances.
#include <pybind11/stl.h>

#include "bindings/options.hpp"
#include "core/inference/sandwich.hpp"

namespace fast_ols {
namespace {

using Codes = py::array_t<std::int32_t, py::array::c_style>;
using Sums = py::array_t<double, py::array::f_style>;

// A solution with its basis.
struct Inference {
  Solution solution;
  Settings settings;
  Basis basis;

  Scoring scoring(int leverage_power = 0) const {
    return {settings.reading.missing, settings.frequency, leverage_power};
  }

  Table table(py::handle x, py::handle y, py::handle weights) const {
    Table result = to_table(x, y, weights);
    check_columns(result, solution);
    return result;
  }

  // Runs make(workers), and returns each target's meat and covariance.
  template <class Make>
  py::list spreads(const Make& make) const {
    const auto matrices = released(settings.threads, [&](Workers& workers) {
      std::vector<std::pair<Matrix, Matrix>> result;
      for (const Meat& meat : make(workers))
        result.emplace_back(meat.in_basis(), meat.covariance(basis, workers));
      return result;
    });
    py::list result;
    for (const auto& [meat, covariance] : matrices)
      result.append(py::make_tuple(to_array(meat), to_array(covariance)));
    return result;
  }
};

Inference make_inference(const Solution& solution, const Settings& settings) {
  if (solution.through_rows) throw py::value_error("a fit through X·Xᵀ has no basis");
  return {solution, settings,
          released(settings.threads, [&](Workers& w) { return Basis(solution, w); })};
}

py::tuple cluster_sums(const Inference& self, py::handle x, py::handle y, py::handle weights,
                       const std::vector<std::pair<Codes, Index>>& labels) {
  const Table table = self.table(x, y, weights);
  if (labels.empty()) throw py::value_error("no clusters were given");
  std::vector<Clustering> clusterings;
  py::list sums;
  for (const auto& [codes, count] : labels) {
    const auto beyond = [limit = count](std::int32_t code) { return code >= limit; };
    if (codes.size() != table.rows() ||
        std::any_of(codes.data(), codes.data() + codes.size(), beyond)) {
      throw py::value_error("the cluster codes do not fit the rows");
    }
    const auto [array, view] = new_array(count, 1 + self.basis.size() * self.solution.targets());
    fill_zero(view);
    sums.append(array);
    clusterings.push_back({codes.data(), view});
  }
  return py::make_tuple(sums, self.spreads([&](Workers& workers) {
    return sum_by_cluster(table, self.solution, self.basis, self.scoring(), clusterings, workers);
  }));
}

py::list cluster_spread(const Inference& self, const Sums& sums) {
  const Index size = self.basis.size(), k = self.solution.targets();
  if (sums.ndim() != 2 || sums.shape(1) != 1 + size * k)
    throw py::value_error("these are not cluster sums");
  const View view{const_cast<double*>(sums.data()), nullptr, sums.shape(0), sums.shape(1),
                  sums.shape(0)};
  return self.spreads([&](Workers& workers) {
    std::vector<Meat> meat;
    for (Index t = 0; t < k; ++t)
      meat.emplace_back(size).add_rows(view.column_range(1 + t * size, size), workers);
    return meat;
  });
}

struct RunningNeweyWest {
  const Inference& inference;
  NeweyWest state;
};

}  // namespace

void register_inference(py::module_& module) {
  using I = const Inference&;
  module.def("condition_number", [](const Solution& solution, const Settings& settings) {
    return released(settings.threads,
                    [&](Workers& workers) { return condition_number(solution, workers); });
  });

  py::class_<Inference>(module, "Inference")
      .def(py::init(&make_inference))
      .def("parameters", [](I self) { return to_array(self.basis.parameters()); })
      .def("classical_errors",
           [](I self) {
             return to_array(
                 statistics_of(self.solution, self.settings).classical_errors(self.basis));
           })
      .def("column_squares", [](I self) { return to_array(self.basis.column_squares()); })
      .def("fitted_coordinates",
           [](I self) {
             return py::make_tuple(to_array(self.basis.fitted()), to_array(self.basis.constant()));
           })
      .def("coordinates",
           [](I self, py::handle x, Index first, Index count) {
             const Table table = self.table(x, py::none(), py::none());
             if (first < 0 || first > table.rows() || count < 0)
               throw py::index_error("no such rows");
             const Rows rows = table.all_rows().part(first, count);
             const auto result = new_array(rows.count, self.basis.size());
             released(self.settings.threads, [&](Workers& workers) {
               unit_coordinates(table, self.solution, self.basis, rows, result.second, workers);
             });
             return result.first;
           })
      .def("row_spread",
           [](I self, py::handle x, py::handle y, py::handle weights, int leverage_power) {
             const Table table = self.table(x, y, weights);
             return self.spreads([&](Workers& workers) {
               return row_meat(table, self.solution, self.basis, self.scoring(leverage_power),
                               workers);
             });
           })
      .def("cluster_sums", cluster_sums)
      .def("cluster_spread", cluster_spread);

  py::class_<RunningNeweyWest>(module, "NeweyWest")
      .def(py::init([](I inference, Index lags) {
             if (lags < 0) throw py::value_error("lags must not be negative");
             return RunningNeweyWest{
                 inference, {inference.solution, inference.basis, inference.scoring(), lags}};
           }),
           py::keep_alive<1, 2>())
      .def("add",
           [](RunningNeweyWest& self, py::handle x, py::handle y, py::handle weights) {
             const Table table = self.inference.table(x, y, weights);
             released(self.inference.settings.threads,
                      [&](Workers& workers) { self.state.add(table, workers); });
           })
      .def("finish", [](RunningNeweyWest& self) {
        return self.inference.spreads([&](Workers& workers) { return self.state.finish(workers); });
      });
}

}  // namespace fast_ols
