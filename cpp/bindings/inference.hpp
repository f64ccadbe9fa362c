// What the bindings of classical and robust inference share.
#pragma once

#include "bindings/options.hpp"
#include "core/inference/sandwich.hpp"

namespace fast_ols {

// A solution with its basis.
struct Inference {
  Solution solution;
  Settings settings;
  Basis basis;

  Table table(py::handle x, py::handle y, py::handle weights) const {
    Table result = to_table(x, y, weights);
    check_columns(result, solution);
    return result;
  }
};

// A view of a C-ordered float64 array that the caller keeps alive. The last axis runs down a
// column. With three axes, `layer` picks along the first. A size of -1 may be any.
View view_of_array(py::handle array, Index rows, Index columns, Index layer = 0);

// The other way: a copy with the shape (columns, rows).
inline py::object to_rows(const View& view) { return to_array(view).attr("T"); }

// Views the arrays of a Covariance from _stats/covariance.py.
Sandwich to_sandwich(py::handle covariance, const Inference& inference);

}  // namespace fast_ols
