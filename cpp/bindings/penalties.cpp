// Penalised fits and their paths.
#include <pybind11/stl.h>

#include "bindings/options.hpp"
#include "core/penalties/fit.hpp"
#include "core/penalties/folds.hpp"
#include "core/penalties/leave_one_out.hpp"

namespace fast_ols {
namespace {

template <class T>
using Dense = py::array_t<T, py::array::c_style>;

// Whoever holds a sample that keeps rows must keep the arrays of its table alive too.
Sample sample_of_rows(py::handle x, py::handle y, py::handle weights, py::handle listed,
                      bool keep_rows, const Settings& settings) {
  const Table table = to_table(x, y, weights);
  Dense<Index> order;
  Rows rows{0, 0};
  if (py::isinstance<py::tuple>(listed)) {
    const auto [first, end] = listed.cast<std::pair<Index, Index>>();
    rows = {first, end - first};
  } else {
    order = listed.cast<Dense<Index>>();
    rows = {0, order.size(), order.data()};
  }
  const auto is_outside = [&](Index row) { return row < 0 || row >= table.rows(); };
  if (rows.order ? std::any_of(rows.order, rows.order + rows.count, is_outside)
                 : rows.begin < 0 || rows.count < 0 || rows.begin + rows.count > table.rows()) {
    throw py::index_error("a split names a row that X does not have");
  }
  return released(settings.threads, [&](Workers& workers) {
    try {
      return sample_of(table, rows, settings.reading, keep_rows, workers);
    } catch (const BadValue&) {
      check_values(table, table.all_rows(), settings.reading.missing, workers);
      throw;
    }
  });
}

std::vector<Sample> samples_of_folds(py::handle x, py::handle y, py::handle weights, Index count,
                                     Index first_position,
                                     const std::optional<Dense<std::int32_t>>& codes,
                                     bool keep_rows, const Settings& settings) {
  const Table table = to_table(x, y, weights);
  const Folds folds{count, first_position, codes ? codes->data() : nullptr};
  const auto is_fold = [&](std::int32_t code) { return code < count; };
  if (count < 1 || first_position < 0 ||
      (codes && (codes->size() != table.rows() ||
                 !std::all_of(folds.codes, folds.codes + table.rows(), is_fold)))) {
    throw py::value_error("the folds do not fit the rows");
  }
  return released(settings.threads, [&](Workers& workers) {
    return fold_samples(table, folds, settings.reading, keep_rows, workers);
  });
}

// Fits a path to each sample, and tests it on the matching test sample, if there is one.
// `ridge` and `lasso` have a row for each sample. Returns the coefficients, with axes for the
// samples, penalties, targets and slopes then the intercept; and the root mean squared errors.
py::tuple fit_and_test(const std::vector<Sample>& samples, const std::vector<Sample>& tests,
                       const Dense<double>& ridge, const Dense<double>& lasso,
                       const Settings& settings) {
  const Index count = std::ssize(samples), p = samples.at(0).features();
  const Index k = samples[0].moments.targets, points = ridge.size() / count;
  const auto is_usable = [&](const Sample& sample) {
    return sample.features() == p && sample.moments.targets == k && sample.moments.tally.rows > 0;
  };
  if (!std::ranges::all_of(samples, is_usable) || !std::ranges::all_of(tests, is_usable) ||
      std::ssize(tests) > count || lasso.size() != ridge.size()) {
    throw py::value_error("the samples and the penalties do not fit together");
  }
  std::vector<Penalty> penalties(ridge.size());
  for (Index i = 0; i < ridge.size(); ++i) penalties[i] = {ridge.data()[i], lasso.data()[i]};
  Dense<double> coefficients({count, points, k, p + 1}),
      errors({Index{std::ssize(tests)}, points, k});
  const View all{coefficients.mutable_data(), nullptr, p + 1, count * points * k, p + 1};
  double* const roots = errors.mutable_data();
  released(settings.threads, [&](Workers& workers) {
    workers.for_each(count, [&](Index i, int) {
      const Coefficients path = solve_path(
          samples[i], settings.model, Penalties(penalties).subspan(i * points, points), workers);
      copy(all.column_range(i * points * k, points * k), path);
      if (i >= std::ssize(tests)) return;
      std::ranges::copy(root_mean_squares(tests[i], path, workers), roots + i * points * k);
    });
  });
  return py::make_tuple(coefficients, errors);
}

py::tuple left_out(py::handle x, py::handle y, py::handle weights, const Sample& sample,
                   const std::vector<double>& ridges, bool keep_each, const Settings& settings) {
  const Table table = to_table(x, y, weights);
  if (table.features() != sample.features() || table.targets() != sample.moments.targets) {
    throw py::value_error("the sample is not of these data");
  }
  const auto each = new_array(table.rows(), keep_each ? std::ssize(ridges) * table.targets() : 0);
  const std::vector<double> squares = released(settings.threads, [&](Workers& workers) {
    return leave_one_out(table, sample, settings.model.intercept, ridges, each.second, workers);
  });
  return py::make_tuple(to_array(squares), each.first);
}

// Binds function(sample, model, workers) as a method that takes the settings.
template <class Function>
auto with_model(Function function) {
  return [function](const Sample& sample, const Settings& settings) {
    return released(settings.threads,
                    [&](Workers& workers) { return function(sample, settings.model, workers); });
  };
}

std::vector<double> target_variances(const Sample& sample) {
  const Moments& moments = sample.moments;
  std::vector<double> variances;
  for (Index j = moments.features; j < moments.columns(); ++j) {
    variances.push_back(times_two_to(moments.centred_square(j) / moments.weight().hi,
                                     2 * moments.scaling.exponent[j]));
  }
  return variances;
}

}  // namespace

void register_penalties(py::module_& module) {
  using S = const Sample&;
  py::class_<Sample>(module, "Sample")
      .def(py::init([](const Moments& moments) { return Sample{moments}; }))
      .def_readonly("moments", &Sample::moments)
      .def_property_readonly("features", &Sample::features)
      .def_property_readonly("weight",
                             [](S s) {
                               return times_two_to(s.moments.weight().hi,
                                                   s.moments.scaling.weight_exponent);
                             })
      .def("target_variances", target_variances)
      .def("largest_lasso", with_model(largest_lasso))
      .def("ridge_range", with_model(ridge_range))
      .def("solve", with_model(solve_sample));
  module.def("is_wide", [](py::handle x, py::handle y, py::handle weights, bool has_lasso) {
    const Table table = to_table(x, y, weights);
    return is_wide(table, table.all_rows(), has_lasso);
  });
  module.def("sample_of", sample_of_rows);
  module.def("fold_samples", samples_of_folds);
  module.def("training_samples", [](const std::vector<Sample>& folds, const Settings& settings) {
    if (folds.size() < 2) throw py::value_error("there must be two folds or more");
    return released(settings.threads,
                    [&](Workers& workers) { return training_samples(folds, workers); });
  });
  module.def("fit_and_test", fit_and_test);
  module.def("leave_one_out", left_out);
}

}  // namespace fast_ols
