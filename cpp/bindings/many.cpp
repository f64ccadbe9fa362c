// Groups, batches and rolling windows. Results come as an array with a record in each row, and
// whether all the fits are ordinary.
#include <pybind11/stl.h>

#include "bindings/options.hpp"
#include "core/many/groups.hpp"
#include "core/many/rolling.hpp"

namespace fast_ols {
namespace {

template <class T>
using Contiguous = py::array_t<T, py::array::c_style>;
using Codes = Contiguous<std::int32_t>;

template <class T>
const T* entries(const Contiguous<T>& array, Index count) {
  if (array.ndim() != 1 || array.size() != count) throw py::value_error("wrong number of entries");
  return array.data();
}

const std::int32_t* places_below(const Codes& places, Index count, Index least, Index limit) {
  const std::int32_t* first = entries(places, count);
  bool inside = true;
  for (Index i = 0; i < count; ++i) inside &= first[i] >= least && first[i] < limit;
  if (!inside) throw py::value_error("no such record");
  return first;
}

FitSet fit_set_of(const Table& table, const Settings& settings, double min_obs) {
  return {table, settings.reading, settings.model, settings.frequency, min_obs, nullptr, nullptr};
}

Contiguous<double> attach_records(FitSet& fits, Index count) {
  Contiguous<double> records({count, fits.record_size()});
  fits.records = records.mutable_data();
  return records;
}

py::tuple fit_each_group(py::handle x, py::handle y, py::handle weights, const Settings& settings,
                         const Codes& codes, const Codes& places) {
  const Table table = to_table(x, y, weights);
  const Index groups = places.size();
  FitSet fits = fit_set_of(table, settings, 0);
  const py::array records = attach_records(fits, groups);
  const std::int32_t* code = entries(codes, table.rows());
  const std::int32_t* place = places_below(places, groups, 0, groups);
  released(settings.threads, [&](Workers& workers) {
    fit_groups(fits, Partition(code, table.rows(), groups, workers), place, workers);
  });
  return py::make_tuple(records, fits.ordinary.load());
}

py::tuple fit_batch(py::handle x, py::handle y, py::handle weights, const Settings& settings,
                    Index count) {
  const Table table = to_table(x, y, weights);
  if (count <= 0 || table.rows() % count) throw py::value_error("the batch does not divide");
  FitSet fits = fit_set_of(table, settings, 0);
  const py::array records = attach_records(fits, count);
  released(settings.threads, [&](Workers& workers) {
    fit_groups(fits, Partition(count, table.rows() / count), nullptr, workers);
  });
  return py::make_tuple(records, fits.ordinary.load());
}

// `times` is None, int64 or float64, and `length` is of the same kind.
py::tuple fit_windows(py::handle x, py::handle y, py::handle weights, const Settings& settings,
                      const std::optional<Codes>& codes, Index groups, py::handle times,
                      py::handle length, double halflife, double min_obs) {
  const Table table = to_table(x, y, weights);
  const Index n = table.rows();
  WindowRule rule{.halflife = halflife};
  if (py::isinstance<Contiguous<double>>(times)) {
    rule.real_times = entries(py::reinterpret_borrow<Contiguous<double>>(times), n);
    rule.real_length = length.cast<double>();
  } else if (times.is_none() || py::isinstance<Contiguous<std::int64_t>>(times)) {
    if (!times.is_none()) {
      rule.whole_times = entries(py::reinterpret_borrow<Contiguous<std::int64_t>>(times), n);
    }
    rule.whole_length = length.cast<std::uint64_t>();
  } else {
    throw py::type_error("times are contiguous int64 or float64");
  }
  FitSet fits = fit_set_of(table, settings, min_obs);
  Contiguous<double> forecasts({n, table.targets()});
  fits.forecasts = forecasts.mutable_data();
  const py::array records = attach_records(fits, n);
  const std::int32_t* code = codes ? entries(*codes, n) : nullptr;
  released(settings.threads, [&](Workers& workers) {
    fit_rolling(fits, code ? Partition(code, n, groups, workers) : Partition(1, n), rule, workers);
  });
  return py::make_tuple(py::make_tuple(records, fits.ordinary.load()), forecasts);
}

py::array predict_from_records(const Contiguous<double>& records, Index targets, py::handle x,
                               py::handle y, const Codes& places, const Settings& settings) {
  const Table table = to_table(x, y, py::none());
  const Index size = FitFields(table.features(), targets).size;
  if (records.ndim() != 2 || records.shape(1) != size ||
      (table.targets() && table.targets() != targets)) {
    throw py::value_error("the data do not have the columns of the fits");
  }
  const std::int32_t* place = places_below(places, table.rows(), -1, records.shape(0));
  const View view{const_cast<double*>(records.data()), nullptr, size, records.shape(0), size};
  const auto result = new_array(table.rows(), targets);
  released(settings.threads, [&](Workers& workers) {
    predict_each(table, view, place, settings.reading.missing, result.second, workers);
  });
  return result.first;
}

py::dict record_fields(Index features, Index targets) {
  using namespace py::literals;
  const FitFields at(features, targets);
  return py::dict("coef"_a = at.coef, "stderr"_a = at.stderr_of_coef, "intercept"_a = at.intercept,
                  "intercept_stderr"_a = at.stderr_of_intercept,
                  "residual_norm"_a = at.residual_norm, "r2"_a = at.r2, "n_obs"_a = at.n_obs,
                  "rank"_a = at.rank, "condition"_a = at.condition,
                  "holds_constant"_a = at.holds_constant);
}

}  // namespace

void register_many(py::module_& module) {
  register_error<UnsortedTimes>(module, "UnsortedTimes", [](const UnsortedTimes& error) {
    return py::make_tuple(error.row, error.previous_row);
  });
  module.def("fit_groups", fit_each_group);
  module.def("fit_batch", fit_batch);
  module.def("fit_rolling", fit_windows);
  module.def("predict_each", predict_from_records);
  module.def("record_fields", record_fields);
}

}  // namespace fast_ols
