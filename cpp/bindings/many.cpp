// Groups, batches and rolling windows. Results come as a dict of the arrays that FitSet describes,
// each with a row for each fit.
#include <pybind11/stl.h>

#include "bindings/options.hpp"
#include "core/many/groups.hpp"
#include "core/many/mean.hpp"
#include "core/many/prediction.hpp"
#include "core/many/rolling.hpp"

namespace fast_ols {
namespace {

using namespace py::literals;

template <class T>
using Contiguous = py::array_t<T, py::array::c_style>;
using Codes = Contiguous<std::int32_t>;

template <class T>
const T* entries(const Contiguous<T>& array, Index count) {
  if (array.ndim() != 1 || array.size() != count) throw py::value_error("wrong number of entries");
  return array.data();
}

// Unlike a cast, this never makes a copy that would not outlive the call.
template <class T>
const T* entries_in_place(py::handle array, Index count) {
  if (!py::isinstance<Contiguous<T>>(array)) throw py::type_error("wrong type or layout");
  return entries(py::reinterpret_borrow<Contiguous<T>>(array), count);
}

const std::int32_t* codes_below(py::handle codes, Index count, std::int32_t least, Index limit) {
  const std::int32_t* first = entries_in_place<std::int32_t>(codes, count);
  if (!all_within(first, count, least, limit)) throw py::value_error("a code is out of range");
  return first;
}

// From None, or from a pair of lists: (codes, levels) and (numbers, [(factor, columns)]).
std::optional<Categories> to_categories(py::handle given, Index rows) {
  if (given.is_none()) return {};
  Categories categories;
  for (py::handle factor : given[py::int_(0)]) {
    const auto [codes, levels] = factor.cast<std::pair<py::object, Index>>();
    categories.factors.push_back({codes_below(codes, rows, -1, levels), levels});
  }
  for (py::handle term : given[py::int_(1)]) {
    auto [numbers, factors] = term.cast<std::pair<Index, decltype(Categories::Term::factors)>>();
    for (const auto& [factor, columns] : factors) {
      if (factor < 0 || factor >= std::ssize(categories.factors) || columns < 0) {
        throw py::value_error("no such factor");
      }
    }
    categories.terms.push_back({numbers, std::move(factors)});
  }
  return categories;
}

// A call's FitSet, and the arrays that it writes to.
class Call {
 public:
  Call(const Table& table, const Settings& settings, double min_obs, py::handle categories)
      : categories_(to_categories(categories, table.rows())),
        fits_{table,          settings.reading,
              settings.model, settings.frequency,
              min_obs,        categories_ ? &*categories_ : nullptr} {
    if (categories_) fits_.model.collinear = Collinear::min_norm;
  }

  const FitSet& fits() const { return fits_; }
  const py::dict& arrays() const { return arrays_; }

  void add_rolling_arrays(bool decays) {
    fits_.forecasts = add("forecast", fits_.table.rows(), fits_.table.targets());
    if (decays) fits_.freedoms = add("freedoms", fits_.table.rows(), 2);
  }

  // Comes last.
  void add_records(Index count) {
    fits_.records = add("records", count, fits_.record_size());
    if (categories_ && !fits_.forecasts) {
      fits_.predictors = add("predictors", count, fits_.predictor_size());
    }
    Contiguous<std::uint8_t> findings(count);
    std::fill_n(fits_.findings = findings.mutable_data(), count, 0);
    arrays_["findings"] = findings;
  }

 private:
  double* add(const char* name, Index rows, Index columns) {
    Contiguous<double> array({rows, columns});
    arrays_[name] = array;
    return array.mutable_data();
  }

  std::optional<Categories> categories_;
  FitSet fits_;
  py::dict arrays_;
};

py::dict fit_each_group(py::handle x, py::handle y, py::handle weights, const Settings& settings,
                        py::handle categories, const Codes& codes, const Codes& places) {
  const Table table = to_table(x, y, weights);
  const Index groups = places.size();
  Call call(table, settings, 0, categories);
  call.add_records(groups);
  const std::int32_t* code = entries(codes, table.rows());
  const std::int32_t* place = codes_below(places, groups, 0, groups);
  released(settings.threads, [&](Workers& workers) {
    fit_groups(call.fits(), Partition(code, table.rows(), groups, workers), place, workers);
  });
  return call.arrays();
}

py::dict fit_batch(py::handle x, py::handle y, py::handle weights, const Settings& settings,
                   Index count) {
  const Table table = to_table(x, y, weights);
  if (count <= 0 || table.rows() % count) throw py::value_error("the batch does not divide");
  Call call(table, settings, 0, py::none());
  call.add_records(count);
  released(settings.threads, [&](Workers& workers) {
    fit_groups(call.fits(), Partition(count, table.rows() / count), nullptr, workers);
  });
  return call.arrays();
}

// From a `Rule` of _data/windows.py.
WindowRule to_rule(py::handle given, Index rows) {
  WindowRule rule{.halflife = given.attr("halflife").cast<double>(),
                  .length_counts_rows = given.attr("length_counts_rows").cast<bool>(),
                  .halflife_counts_rows = given.attr("halflife_counts_rows").cast<bool>()};
  const py::object ticks = given.attr("ticks"), cutoffs = given.attr("cutoffs");
  if (py::isinstance<Contiguous<double>>(ticks)) {
    rule.real_times = entries_in_place<double>(ticks, rows);
  } else if (!ticks.is_none() || !rule.length_counts_rows || !rule.halflife_counts_rows) {
    rule.whole_times = entries_in_place<std::int64_t>(ticks, rows);
  }
  if (rule.real_times && !rule.length_counts_rows) {
    rule.real_length = given.attr("length").cast<double>();
  } else {
    rule.whole_length = given.attr("length").cast<std::uint64_t>();
  }
  if (rule.whole_times && !cutoffs.is_none()) {
    rule.cutoffs = entries_in_place<std::int64_t>(cutoffs, rows);
  }
  return rule;
}

// Rows with the code `groups` are in no group.
py::dict fit_windows(py::handle x, py::handle y, py::handle weights, const Settings& settings,
                     py::handle categories, const std::optional<Codes>& codes, Index groups,
                     py::handle given_rule, std::optional<double> min_obs) {
  const Table table = to_table(x, y, weights);
  const Index n = table.rows();
  WindowRule rule = to_rule(given_rule, n);
  if (codes) rule.unplaced_group = groups;
  Call call(table, settings, min_obs.value_or(FitSet::kOneToSpare), categories);
  call.add_rolling_arrays(rule.halflife > 0);
  call.add_records(n);
  const std::int32_t* code = codes ? entries(*codes, n) : nullptr;
  released(settings.threads, [&](Workers& workers) {
    fit_rolling(call.fits(), code ? Partition(code, n, groups + 1, workers) : Partition(1, n), rule,
                workers);
  });
  return call.arrays();
}

View column_for_each_row(const Contiguous<double>& array, Index rows, Index size) {
  if (array.ndim() != 2 || array.shape(0) != rows || array.shape(1) != size) {
    throw py::value_error("the data do not have the columns of the fits");
  }
  return {const_cast<double*>(array.data()), nullptr, size, rows, size};
}

py::array predict_from_records(const Contiguous<double>& records,
                               const std::optional<Contiguous<double>>& predictors, Index targets,
                               py::handle x, py::handle y, const Codes& places,
                               const Settings& settings) {
  const Table table = to_table(x, y, py::none());
  const Index p = table.features(), count = py::len(records);
  if (table.targets() && table.targets() != targets) throw py::value_error("wrong targets");
  const FittedGroups fits{
      column_for_each_row(records, count, FitFields(p, targets).size),
      predictors ? column_for_each_row(*predictors, count, p * (targets + 1) + 1) : View{}};
  const std::int32_t* place = codes_below(places, table.rows(), -1, count);
  const auto result = new_array(table.rows(), targets);
  released(settings.threads, [&](Workers& workers) {
    predict_each(table, fits, place, settings.reading.missing, result.second, workers);
  });
  return result.first;
}

// `paths` has a row for each coefficient. Returns the means, their counts and their covariance.
py::tuple mean_of_paths(const Contiguous<double>& paths, Index lags, const Settings& settings) {
  if (paths.ndim() != 2 || lags < 0) throw py::value_error("wrong paths or lags");
  const View view = column_for_each_row(paths, paths.shape(0), paths.shape(1));
  const MeanOfFits mean = released(
      settings.threads, [&](Workers& workers) { return mean_of_fits(view, lags, workers); });
  return py::make_tuple(to_array(mean.means), to_array(mean.counts), to_array(mean.covariance));
}

Codes recode_column(py::handle codes, const Codes& new_codes) {
  const Table table = to_table(codes, py::none(), py::none());
  if (table.features() != 1) throw py::value_error("codes are one column");
  Codes result(table.rows());
  const std::span<const std::int32_t> lookup(new_codes.data(), new_codes.size());
  std::int32_t* out = result.mutable_data();
  released(0, [&](Workers& workers) { recode(table, lookup, out, workers); });
  return result;
}

py::dict record_fields(Index features, Index targets) {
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
  module.def("mean_of_fits", mean_of_paths);
  module.def("recode", recode_column);
  module.def("record_fields", record_fields);
  module.attr("FINDINGS") =
      py::dict("too_early"_a = +kTooEarly, "below_min_obs"_a = +kBelowMinObs,
               "too_few_rows"_a = +kTooFewRows, "dependent"_a = +kDependent,
               "not_least_norm"_a = +kNotLeastNorm, "ill_conditioned"_a = +kIllConditioned);
}

}  // namespace fast_ols
