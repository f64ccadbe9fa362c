// Columns that are not arrays: category codes and sparse matrices.
#include <pybind11/stl.h>

#include "bindings/options.hpp"
#include "core/data/coded_columns.hpp"
#include "core/data/compressed_rows.hpp"

namespace fast_ols {
namespace {

template <class T>
using Contiguous = py::array_t<T, py::array::c_style>;

// Keeps alive the arrays that the columns read. It pickles as the arguments that made it.
template <class Columns>
struct Holding : Columns {
  template <class... Arguments>
  explicit Holding(py::tuple given, Arguments&&... arguments)
      : Columns(std::forward<Arguments>(arguments)...), made_from(std::move(given)) {}
  py::tuple made_from;
};

template <class Columns>
auto bind_columns(py::module_& module, const char* name) {
  using Held = Holding<Columns>;
  return py::class_<Held, ComputedColumns, std::shared_ptr<Held>>(module, name)
      .def("__reduce__", [](py::handle self) {
        return py::make_tuple(py::type::of(self), self.cast<const Held&>().made_from);
      });
}

Table one_side(py::handle blocks) { return to_table(blocks, py::none(), py::none()); }

// (blocks of numbers,), or (blocks of codes, slot of each code, slots or a matrix of contrasts)
Factor to_factor(const py::tuple& given) {
  Factor factor{one_side(given[0]), given.size() == 3};
  factor.width = factor.cells.features();
  if (!factor.is_coded) return factor;
  const auto slots = given[1].cast<Contiguous<std::int32_t>>();
  factor.slot_of_code.assign(slots.data(), slots.data() + slots.size());
  if (!py::isinstance<py::array>(given[2])) {
    factor.width = given[2].cast<Index>();
    return factor;
  }
  const Table contrasts = one_side(given[2]);
  factor.width = contrasts.rows();
  factor.contrasts = Matrix(factor.width, contrasts.features(), Digits::float64);
  for (Index first = 0; first < factor.width; first += kMaxPanelRows) {
    const Rows rows = contrasts.all_rows().part(first, kMaxPanelRows);
    contrasts.read(rows, 0, factor.contrasts.row_range(first, rows.count));
  }
  return factor;
}

template <class Integer>
void bind_compressed_rows(py::module_& module, const char* name) {
  using Columns = CompressedRows<Integer>;
  bind_columns<Columns>(module, name)
      .def(py::init([](const Contiguous<Integer>& starts, const Contiguous<Integer>& indices,
                       const py::array& values, Index columns) {
        if (starts.size() < 1 || values.ndim() != 1 || indices.size() != values.size() ||
            columns < 0 || columns >= std::numeric_limits<std::int32_t>::max()) {
          throw py::value_error("The sparse matrix's indices are not valid.");
        }
        return std::make_shared<Holding<Columns>>(py::make_tuple(starts, indices, values, columns),
                                                  starts.size() - 1, columns, starts.data(),
                                                  indices.data(), one_side(values));
      }));
}

}  // namespace

void register_columns(py::module_& module) {
  bind_columns<CodedColumns>(module, "CodedColumns").def(py::init([](const py::list& given) {
    std::vector<Factor> factors;
    for (py::handle factor : given) factors.push_back(to_factor(factor.cast<py::tuple>()));
    return std::make_shared<Holding<CodedColumns>>(py::make_tuple(given), std::move(factors));
  }));
  bind_compressed_rows<std::int32_t>(module, "CompressedRows32");
  bind_compressed_rows<std::int64_t>(module, "CompressedRows64");

  module.def("occurring_codes", [](py::handle blocks, Index count,
                                   const std::optional<Contiguous<bool>>& used) {
    const Table codes = one_side(blocks);
    if (codes.features() != 1 || count < 0 || (used && used->size() != codes.rows())) {
      throw py::value_error("the codes do not fit the rows");
    }
    const bool* marks = used ? used->data() : nullptr;
    return to_array(released(1, [&](Workers&) { return occurring_codes(codes, count, marks); }))
        .attr("view")("?");
  });
  module.def("usable_rows",
             [](py::handle x, py::handle y, py::handle weights, const Settings& settings) {
               const Table table = to_table(x, y, weights);
               return to_array(released(settings.threads,
                                        [&](Workers& workers) {
                                          return usable_rows(table, table.all_rows(),
                                                             settings.reading.missing, workers);
                                        }))
                   .attr("view")("?");
             });
}

}  // namespace fast_ols
