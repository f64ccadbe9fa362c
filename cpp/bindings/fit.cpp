// Fitting, accumulating and predicting.
#include "core/fit/fit.hpp"

#include <pybind11/stl.h>

#include "bindings/options.hpp"
#include "core/inference/predict.hpp"
#include "core/inference/residual_sums.hpp"
#include "core/inference/statistics.hpp"
#include "core/penalties/fit.hpp"

namespace fast_ols {
namespace {

Settings make_settings(bool intercept, double ridge, double lasso, bool positive,
                       const std::string& collinear, const std::string& missing,
                       const std::string& precision, const std::string& weight_type, int threads) {
  const Effort effort = precision == "extended" ? Effort::extended
                        : precision == "mixed"  ? Effort::mixed
                                                : Effort::automatic;
  return {{missing == "drop" ? Missing::drop : Missing::raise, effort},
          {intercept, ridge, collinear == "min_norm" ? Collinear::min_norm : Collinear::drop, lasso,
           positive},
          weight_type == "frequency",
          threads};
}

template <class Value>
py::array_t<double> per_target(const Solution& solution, const Value& value) {
  py::array_t<double> result(solution.targets());
  double* out = result.mutable_data();
  for (Index t = 0; t < solution.targets(); ++t) out[t] = value(t);
  return result;
}

py::array_t<double> slopes(const Solution& solution) {
  const auto [array, out] = new_array(solution.features(), solution.targets());
  for (Index t = 0; t < out.columns; ++t) {
    for (Index j = 0; j < out.rows; ++j) out(j, t) = solution.slope(j, t);
  }
  return array;
}

// As `Fit.coef` shows them. In Python this would add a third to the time of a small fit.
py::array coef(const Solution& solution, bool vector_target) {
  py::array_t<double> array =
      vector_target ? py::array_t<double>(solution.features()) : slopes(solution);
  double* out = array.mutable_data();
  for (Index j = 0; vector_target && j < solution.features(); ++j) out[j] = solution.slope(j, 0);
  py::detail::array_proxy(array.ptr())->flags &= ~py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
  return array;
}

Solution fit_table(const Table& table, const Settings& settings) {
  return released(settings.threads, [&](Workers& workers) {
    const Rows rows = table.all_rows();
    Solution solution = fit_any(table, rows, settings.reading, settings.model, workers);
    if (settings.frequency && !settings.model.selects() && repeats_call_for_moments(solution)) {
      return fit_moments(table, rows, settings.reading, settings.model, workers);
    }
    return solution;
  });
}

// The rows of a plain numpy array of real numbers that is not empty, else 0.
Index rows_of(py::handle object) {
  static const PyTypeObject* ndarray = Py_TYPE(py::array_t<double>().ptr());
  if (Py_TYPE(object.ptr()) != ndarray) return 0;
  const auto array = py::reinterpret_borrow<py::array>(object);
  const bool real = std::string_view("fiub").find(array.dtype().kind()) != std::string_view::npos;
  return real && (array.ndim() == 1 || array.ndim() == 2) && array.size() ? array.shape(0) : 0;
}

py::array predict_table(const Table& table, const Solution& solution, const Settings& settings) {
  const auto result = new_array(table.rows(), solution.targets());
  released(settings.threads, [&](Workers& workers) {
    predict(table, solution, settings.reading.missing, result.second, workers);
  });
  return result.first;
}

// An `_if_plain` function gives None for anything but valid numpy arrays. _data/inputs.py reads the
// rest, and words every error.
py::object predict_if_plain(const Solution& solution, py::handle x, py::handle y,
                            const Settings& settings) {
  if (rows_of(x) == 0 || (!y.is_none() && rows_of(y) != rows_of(x))) return py::none();
  const Table table = to_table(x, y, py::none());
  try {
    return has_columns(table, solution) ? predict_table(table, solution, settings)
                                        : py::object(py::none());
  } catch (const BadValue&) {
    return py::none();
  }
}

// The solution, and whether there is nothing to say about it. None if the data need a message.
py::object fit_if_valid(py::handle x, py::handle y, py::handle weights, const Settings& settings) {
  const Table table = to_table(x, y, weights);
  if (std::min(table.rows(), table.features()) > kLargestSide) return py::none();
  try {
    Solution solution = fit_table(table, settings);
    const bool full_rank = solution.rank == table.features() || settings.model.selects();
    const bool ordinary = solution.tally.rows > 0 && full_rank && !solution.may_lose_digits();
    return py::make_tuple(std::move(solution), ordinary);
  } catch (const BadValue&) {
    return py::none();
  }
}

py::object fit_if_plain(py::handle x, py::handle y, py::handle weights, const Settings& settings) {
  const Index rows = rows_of(x);
  const auto is_column = [&](py::handle array) {
    return rows_of(array) == rows && py::reinterpret_borrow<py::array>(array).size() == rows;
  };
  const bool is_plain = rows > 0 && rows_of(y) == rows && (weights.is_none() || is_column(weights));
  return is_plain ? fit_if_valid(x, y, weights, settings) : py::none();
}

// One of the statistics, for each target.
template <auto Statistic>
py::array_t<double> of_targets(const Solution& solution, const Settings& settings) {
  const Statistics statistics = statistics_of(solution, settings);
  return per_target(solution, [&](Index t) { return (statistics.*Statistic)(t); });
}

void register_solution(py::module_& module) {
  using S = const Solution&;
  py::class_<Solution>(module, "Solution")
      .def("may_lose_digits", &Solution::may_lose_digits)
      .def("slopes", slopes)
      .def("counts",
           [](S s, const Settings& settings) {
             const Statistics statistics = statistics_of(s, settings);
             return py::make_tuple(statistics.n_obs(), statistics.rank(), statistics.df_resid());
           })
      .def("rss", of_targets<&Statistics::rss>)
      .def("sigma", of_targets<&Statistics::sigma>)
      .def("r2", of_targets<&Statistics::r2>)
      .def("adjusted_r2", of_targets<&Statistics::adjusted_r2>)
      .def("log_likelihood",
           [](S s, const Settings& settings) {
             const Statistics statistics = statistics_of(s, settings);
             return per_target(
                 s, [&](Index t) { return statistics.log_likelihood(t, settings.frequency); });
           })
      .def("rss_needs_rows", [](S s) { return !s.model.selects() && rss_needs_rows(s); })
      .def("rss_may_be_lost", [](S s) { return !s.model.selects() && rss_may_be_lost(s); })
      .def("with_rss", with_rss)
      .def("residual_moments",
           [](S s, py::handle x, py::handle y, py::handle weights, const Settings& settings) {
             const Table table = to_table(x, y, weights);
             check_columns(table, s);
             return released(settings.threads, [&](Workers& workers) {
               return residual_moments(table, s, settings.reading.missing, workers);
             });
           })
      .def_readonly("absorbed", &Solution::absorbed)
      .def("coef", coef)
      .def("intercepts", [](S s) { return per_target(s, [&](Index t) { return s.intercept(t); }); })
      .def("scaled_rss",
           [](S s) {
             return per_target(s, [&](Index t) { return s.by_target(Solution::kRss, t); });
           })
      .def("exponents", [](S s) { return to_array(s.scaling.exponent); })
      .def("status",
           [](S s) {
             return py::array_t<std::uint8_t>(
                 std::ssize(s.status), reinterpret_cast<const std::uint8_t*>(s.status.data()));
           })
      .def_property_readonly("features", &Solution::features)
      .def_property_readonly("targets", &Solution::targets)
      .def_property_readonly("rows", [](S s) { return s.tally.rows; })
      .def_property_readonly("dropped", [](S s) { return s.tally.dropped; })
      .def_property_readonly("log_weights", [](S s) { return s.tally.log_weights; })
      .def_property_readonly("weight_exponent", [](S s) { return s.scaling.weight_exponent; })
      .def_property_readonly(
          "count",
          [](S s) { return tidy_count(times_two_to(s.weight, s.scaling.weight_exponent)); })
      .def_readonly("noise", &Solution::noise)
      .def_readonly("inverse_norm", &Solution::inverse_norm)
      .def_readonly("rank", &Solution::rank)
      .def_readonly("intercept_determined", &Solution::intercept_determined)
      .def_readonly("least_norm", &Solution::least_norm)
      .def_readonly("holds_constant", &Solution::holds_constant)
      .def_readonly("through_rows", &Solution::through_rows)
      .def("predict_if_plain", predict_if_plain)
      .def("predict", [](S s, py::handle x, py::handle y, const Settings& settings) {
        const Table table = to_table(x, y, py::none());
        check_columns(table, s);
        return predict_table(table, s, settings);
      });
}

void register_moments(py::module_& module) {
  using M = const Moments&;
  py::class_<Moments>(module, "Moments")
      .def_readonly("features", &Moments::features)
      .def_readonly("targets", &Moments::targets)
      .def_property_readonly("rows", [](M m) { return m.tally.rows; })
      .def_property_readonly("dropped", [](M m) { return m.tally.dropped; })
      .def("resembles", are_alike, py::call_guard<WithoutGil>())
      .def("merge", merge, py::call_guard<WithoutGil>())
      .def("select", select_features, py::call_guard<WithoutGil>())
      .def("solve", [](M m, const Settings& settings) {
        return released(settings.threads,
                        [&](Workers& workers) { return solve_any(m, settings.model, workers); });
      });
}

}  // namespace

void register_fit(py::module_& module) {
  module.attr("LARGEST_SIDE") = kLargestSide;
  module.attr("WARNED_CONDITION") = kWarnedCondition;
  module.attr("STORED_UNITS") =
      std::map<int, double>{{2, kStoredHalfUnit}, {4, kStoredSingleUnit}, {8, kStoredDoubleUnit}};
  module.def("sure_digits", sure_digits);
  py::class_<ComputedColumns, std::shared_ptr<ComputedColumns>>(module, "ComputedColumns");
  py::class_<Settings>(module, "Settings").def(py::init(&make_settings));
  register_solution(module);
  register_moments(module);

  module.def("fit", [](py::handle x, py::handle y, py::handle weights, const Settings& settings) {
    return fit_table(to_table(x, y, weights), settings);
  });
  module.def("fit_if_plain", fit_if_plain);
  module.def("fit_if_valid", fit_if_valid);
  module.def("accumulate",
             [](py::handle x, py::handle y, py::handle weights, const Settings& settings) {
               const Table table = to_table(x, y, weights);
               return released(settings.threads, [&](Workers& workers) {
                 return accumulate(table, table.all_rows(), settings.reading, workers);
               });
             });
}

}  // namespace fast_ols
