// Options as Python sends them. _options.py has checked them.
#pragma once

#include "bindings/bindings.hpp"
#include "core/fit/accumulate.hpp"
#include "core/inference/statistics.hpp"

namespace fast_ols {

// Built once for each distinct set of options, so that a small fit does not pay to convert them.
struct Settings {
  Reading reading;
  Model model;
  bool frequency;
  int threads;
};

inline Statistics statistics_of(const Solution& solution, const Settings& settings) {
  return {solution, count_observations(solution, settings.frequency)};
}

// Whether the table has the solution's features, and its targets if it has any.
inline bool has_columns(const Table& table, const Solution& solution) {
  return table.features() == solution.features() &&
         (table.targets() == 0 || table.targets() == solution.targets());
}

inline void check_columns(const Table& table, const Solution& solution) {
  if (!has_columns(table, solution)) {
    throw py::value_error("the data do not have the columns of the fit");
  }
}

}  // namespace fast_ols
