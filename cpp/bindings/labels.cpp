// Codes for an array of labels.
#include "core/data/labels.hpp"

#include "bindings/bindings.hpp"

namespace fast_ols {
namespace {

// Python objects are equal by their own rules, so a dict numbers them.
std::vector<Index> encode_objects(const Labels& labels, std::int32_t* codes) {
  const py::dict book;
  std::vector<Index> first_rows;
  for (Index row = 0; row < labels.count; ++row) {
    if (row % (1 << 16) == 0) check_signals();
    PyObject* label = *reinterpret_cast<PyObject* const*>(labels.data + row * labels.stride);
    if (PyObject* code = PyDict_GetItemWithError(book.ptr(), label ? label : Py_None)) {
      codes[row] = static_cast<std::int32_t>(PyLong_AsLong(code));
      continue;
    }
    if (PyErr_Occurred()) throw py::error_already_set();
    book[py::handle(label ? label : Py_None)] = codes[row] =
        static_cast<std::int32_t>(first_rows.size());
    first_rows.push_back(row);
  }
  return first_rows;
}

}  // namespace

void register_labels(py::module_& module) {
  module.def("to_floats", [](py::handle columns) {
    const Table table = to_table(columns, py::none(), py::none());
    const auto [array, out] = new_array(table.rows(), table.features());
    for (Index first = 0; first < table.rows(); first += kMaxPanelRows) {
      const Rows rows = table.all_rows().part(first, kMaxPanelRows);
      table.read(rows, 0, out.row_range(first, rows.count));
    }
    return array;
  });
  module.def("encode_labels", [](const py::array& array) {
    if (array.ndim() != 1) throw py::value_error("labels have one axis");
    const Labels labels{static_cast<const char*>(array.data()), array.shape(0), array.strides(0),
                        array.itemsize()};
    py::array_t<std::int32_t> codes(labels.count);
    std::int32_t* out = codes.mutable_data();
    const std::vector<Index> first_rows =
        array.dtype().kind() == 'O'
            ? encode_objects(labels, out)
            : released(1, [&](Workers& w) { return encode_labels(labels, out, w); });
    return py::make_tuple(codes, to_array(first_rows));
  });
}

}  // namespace fast_ols
