// Standard errors, tests and intervals.
#include "bindings/inference.hpp"

#include "core/inference/estimable.hpp"
#include "core/inference/singular.hpp"
#include "core/inference/uncertainty.hpp"

namespace fast_ols {
namespace {

Inference make_inference(const Solution& solution, const Settings& settings) {
  if (solution.through_rows) throw py::value_error("a fit through X·Xᵀ has no basis");
  return {solution, settings,
          released(settings.threads, [&](Workers& w) { return Basis(solution, w); })};
}

// Runs work(uncertainty) without the GIL. `covariance` is None for classical errors.
template <class Work>
auto with_uncertainty(const Inference& self, py::handle covariance, const Work& work) {
  const bool robust = !covariance.is_none();
  const Sandwich sandwich = robust ? to_sandwich(covariance, self) : Sandwich{};
  const Statistics statistics = statistics_of(self.solution, self.settings);
  return released(self.settings.threads, [&](Workers& workers) {
    return work(
        Uncertainty(self.solution, statistics, self.basis, robust ? &sandwich : nullptr, workers));
  });
}

Matrix rows_of(py::handle array, Index columns) {
  return transposed(view_of_array(array, columns, -1));
}

py::object exact_or_none(const Matrix& matrix) {
  return matrix.empty() ? py::object(py::none()) : to_exact_array(matrix);
}

void register_solution_views(py::module_& module) {
  using S = const Solution&;
  module.def("condition_number", [](S solution, const Settings& settings) {
    return released(settings.threads, [&](Workers& workers) {
      return condition_number(solution, workers, count_observations(solution, settings.frequency));
    });
  });
  module.def("singular_factor", [](S solution, const Settings& settings) {
    const SingularFactor factor =
        released(settings.threads, [&](Workers& w) { return singular_factor(solution, w); });
    return py::make_tuple(to_array(factor.matrix), factor.exponent, factor.stand_in);
  });
  module.def("find_dependence", [](S solution, const Settings& settings) {
    return exact_or_none(
        released(settings.threads, [&](Workers& w) { return find_dependence(solution, w); }));
  });
  module.def("find_dependence_in_rows", [](S solution, py::handle x, py::handle y,
                                           py::handle weights, const Settings& settings) {
    const Table table = to_table(x, y, weights);
    check_columns(table, solution);
    return exact_or_none(released(settings.threads, [&](Workers& workers) {
      return find_dependence(table, solution, settings.reading.missing, workers);
    }));
  });
  module.def("undetermined_rows",
             [](S solution, py::handle saved, py::handle x,
                const py::array_t<double, py::array::c_style>& offsets, const Settings& settings) {
               const Table table = to_table(x, py::none(), py::none());
               if (offsets.size() && offsets.size() != table.rows())
                 throw py::value_error("each row needs one offset");
               const double* added = offsets.size() ? offsets.data() : nullptr;
               check_columns(table, solution);
               const Matrix dependence = from_exact_array(saved, 1 + solution.features(), 2);
               return to_array(released(settings.threads,
                                        [&](Workers& workers) {
                                          return undetermined_rows(table, solution, dependence,
                                                                   added, workers);
                                        }))
                   .attr("view")("?");
             });
}

}  // namespace

View view_of_array(py::handle object, Index rows, Index columns, Index layer) {
  using Array = py::array_t<double, py::array::c_style>;
  if (!py::isinstance<Array>(object)) throw py::type_error("expected a C-ordered float64 array");
  const auto array = py::reinterpret_borrow<Array>(object);
  const Index axes = array.ndim();
  if (axes < 2 || axes > 3 || layer >= (axes == 3 ? array.shape(0) : 1) ||
      (rows >= 0 && array.shape(axes - 1) != rows) ||
      (columns >= 0 && array.shape(axes - 2) != columns)) {
    throw py::value_error("an array does not have the shape that the fit needs");
  }
  const Index height = array.shape(axes - 1), width = array.shape(axes - 2);
  return {const_cast<double*>(array.data()) + layer * height * width, nullptr, height, width,
          height};
}

Sandwich to_sandwich(py::handle covariance, const Inference& self) {
  const Index rank = self.basis.size(), k = self.solution.targets();
  const auto field = [&](const char* name, Index rows, Index columns, Index layer = 0) {
    return Matrix().share(view_of_array(covariance.attr(name), rows, columns, layer));
  };
  Sandwich sandwich{{},
                    field("rounding", rank, k),
                    field("variances", 1 + self.solution.features(), k),
                    field("lone_rows", rank, -1),
                    covariance.attr("divides_by_room").cast<bool>(),
                    covariance.attr("is_clustered").cast<bool>()};
  for (Index t = 0; t < k; ++t) {
    Matrix& meat = sandwich.meat.emplace_back(field("meat", rank, rank, t));
    if (!covariance.attr("meat_remainders").is_none())
      meat.lo = field("meat_remainders", rank, rank, t).hi;
    if (!covariance.attr("row_meat").is_none())
      sandwich.row_meat.push_back(field("row_meat", rank, rank, t));
  }
  return sandwich;
}

void register_inference(py::module_& module) {
  using I = const Inference&;
  using U = const Uncertainty&;
  register_solution_views(module);
  py::class_<Inference>(module, "Inference")
      .def(py::init(&make_inference))
      .def("fitted_coordinates", [](I self) { return to_array(self.basis.fitted()); })
      .def("inflation_factors",
           [](I self) { return to_array(inflation_factors(self.solution, self.basis)); })
      .def("errors",
           [](I self, py::handle covariance) {
             return to_array(with_uncertainty(self, covariance, [](U of) { return of.errors(); }));
           })
      .def("void_parameters",
           [](I self, py::handle covariance) {
             if (covariance.is_none()) throw py::value_error("classical errors are never void");
             return to_array(
                 with_uncertainty(self, covariance, [](U of) { return of.void_parameters(); }));
           })
      .def("covariance",
           [](I self, py::handle covariance, Index target) {
             if (target < 0 || target >= self.solution.targets())
               throw py::index_error("no such target");
             return to_array(
                 with_uncertainty(self, covariance, [&](U of) { return of.covariance(target); }));
           })
      .def("errors_of",
           [](I self, py::handle covariance, py::handle combinations) {
             const Matrix rows = rows_of(combinations, 1 + self.solution.features());
             return to_array(
                 with_uncertainty(self, covariance, [&](U of) { return of.errors_of(rows); }));
           })
      .def("wald",
           [](I self, py::handle covariance, py::handle combinations, py::handle given_gaps) {
             const Matrix rows = rows_of(combinations, 1 + self.solution.features());
             const Matrix gaps = rows_of(given_gaps, self.solution.targets());
             if (gaps.rows != rows.rows) throw py::value_error("each restriction needs a gap");
             return to_array(
                 with_uncertainty(self, covariance, [&](U of) { return of.wald(rows, gaps); }));
           })
      .def("wald_in_basis",
           [](I self, py::handle covariance, py::handle directions, py::handle given_gaps) {
             const Matrix rows = rows_of(directions, self.basis.size());
             const Matrix gaps = rows_of(given_gaps, self.solution.targets());
             if (gaps.rows != rows.rows) throw py::value_error("each restriction needs a gap");
             return to_array(with_uncertainty(self, covariance,
                                              [&](U of) { return of.wald_in_basis(rows, gaps); }));
           })
      .def("wald_of_model",
           [](I self, py::handle covariance) {
             return to_array(
                 with_uncertainty(self, covariance, [](U of) { return of.wald_of_model(); }));
           })
      .def("prediction_errors", [](I self, py::handle covariance, py::handle x, py::handle given) {
        const Table table = self.table(x, py::none(), py::none());
        const View weights = given.is_none() ? View{} : view_of_array(given, -1, 1);
        if (weights.rows > 1 && weights.rows != table.rows())
          throw py::value_error("the weights do not fit the rows");
        const auto result = new_array(table.rows(), self.solution.targets());
        with_uncertainty(self, covariance,
                         [&](U of) { of.prediction_errors(table, weights, result.second); });
        return result.first;
      });
}

}  // namespace fast_ols
