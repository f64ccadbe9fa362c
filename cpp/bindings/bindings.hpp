// What the binding files share. They check views on the way in and make arrays on the way out.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "core/data/table.hpp"
#include "core/support/parallel.hpp"

namespace fast_ols {

namespace py = pybind11;

// X, y and weights are each None, an array, or a list of blocks that stand side by side. A block is
// a list of pieces from top to bottom, and a piece is an array or a pair (values, mask).
// An array has one or two axes, or three for a stack of matrices. Arrow's bits come as
// (bytes, first bit, count) in place of an array. A ComputedColumns object may stand for X, y,
// the weights or a block, and a block may be a pair (list of pieces, dtype that it was computed
// from). Nothing is converted or copied, so the caller keeps the arguments alive while the table is
// in use.
Table to_table(py::handle x, py::handle y, py::handle weights);

// A copy of the entries rounded to float64, and one with a last axis for hi and lo.
py::array_t<double> to_array(const View& view);
py::array_t<double> to_exact_array(const View& view);
Matrix from_exact_array(py::handle array, Index rows, Index columns);

// A new column-major array, and a view to fill it through.
std::pair<py::array_t<double>, View> new_array(Index rows, Index columns);

template <class T>
py::array_t<T> to_array(const std::vector<T>& values) {
  return py::array_t<T>(std::ssize(values), values.data());
}

// Throws if Ctrl-C has been pressed. The caller holds the GIL.
void check_signals();

// Like pybind11's gil_scoped_release, but safe in a daemon thread while the interpreter exits.
class WithoutGil {
 public:
  WithoutGil();
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;

  static void poll();  // `check_signals`, for the thread that made one of these

 private:
  PyThreadState* state_;
};

// Runs work(workers) without the GIL. Ctrl-C ends it with KeyboardInterrupt.
template <class Work>
auto released(int threads, const Work& work) {
  const WithoutGil release;
  Workers workers(threads, WithoutGil::poll);
  return work(workers);
}

// Makes `Error` reach Python as a ValueError of this name, with the tuple that `arguments` gives.
template <class Error, class Arguments>
void register_error(py::module_& module, const char* name, Arguments) {
  static const py::handle type = py::exception<Error>(module, name, PyExc_ValueError).release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const Error& error) {
      py::set_error(type, Arguments{}(error));
    }
  });
}

}  // namespace fast_ols
