// numpy arrays in and out.
#include <bit>

#include "bindings/bindings.hpp"

namespace fast_ols {
namespace {

Scalar scalar_of(const py::dtype& dtype) {
  const auto size = static_cast<std::size_t>(dtype.itemsize());
  const auto sized = [&](Scalar narrowest) {
    return static_cast<Scalar>(static_cast<int>(narrowest) + std::countr_zero(size));
  };
  switch (dtype.kind()) {
    case 'f':
      return size == 8   ? Scalar::float64
             : size == 4 ? Scalar::float32
             : size == 2 ? Scalar::float16
                         : Scalar::long_double;
    case 'i': return sized(Scalar::int8);
    case 'u': return sized(Scalar::uint8);
    case 'b': return Scalar::boolean;
    default: throw py::type_error("the core reads only real numbers");
  }
}

// `layers` matrices, each of `rows` × `columns` cells.
struct Stack {
  Cells cells{};
  Index layers = 1, layer_stride = 0, rows = 0, columns = 1;
};

Stack read_bits(const py::tuple& bits) {
  if (bits.size() != 3 || !py::isinstance<py::array>(bits[0]))
    throw py::type_error("expected bits");
  const auto bytes = py::reinterpret_borrow<py::array>(bits[0]);
  const auto first = bits[1].cast<Index>(), count = bits[2].cast<Index>();
  if (first < 0 || count < 0 || first + count > 8 * bytes.nbytes() ||
      !(bytes.flags() & py::array::c_style)) {
    throw py::value_error("the bits lie outside their buffer");
  }
  return {.cells = {static_cast<const char*>(bytes.data()), first, 1, 0, Scalar::bit, false},
          .rows = count};
}

Stack read_stack(py::handle object) {
  if (!py::isinstance<py::array>(object)) return read_bits(object.cast<py::tuple>());
  const auto array = py::reinterpret_borrow<py::array>(object);
  const py::dtype dtype = array.dtype();
  const Index axes = array.ndim(), down = axes == 3 ? 1 : 0;
  if (axes < 1 || axes > 3) throw py::value_error("the core reads arrays of one to three axes");
  const char foreign = std::endian::native == std::endian::little ? '>' : '<';
  const py::ssize_t *shape = array.shape(), *strides = array.strides();
  Stack stack{
      .cells = {static_cast<const char*>(array.data()), 0, strides[down],
                axes > 1 ? strides[down + 1] : 0, scalar_of(dtype), dtype.byteorder() == foreign},
      .rows = shape[down],
      .columns = axes > 1 ? shape[down + 1] : 1};
  if (axes == 3) std::tie(stack.layers, stack.layer_stride) = std::tie(shape[0], strides[0]);
  return stack;
}

void add_piece(Table& table, Table::Role role, py::handle piece, Index& columns) {
  const bool masked = PyTuple_Check(piece.ptr()) && PyTuple_GET_SIZE(piece.ptr()) == 2;
  Stack values = read_stack(masked ? PyTuple_GET_ITEM(piece.ptr(), 0) : piece);
  Stack mask = masked ? read_stack(PyTuple_GET_ITEM(piece.ptr(), 1)) : Stack{};
  if (columns < 0) table.add_block(role, columns = values.columns);
  const auto shape = [](const Stack& s) { return std::tie(s.layers, s.rows, s.columns); };
  if (values.columns != columns || (masked && shape(mask) != shape(values))) {
    throw py::value_error("the pieces of a block differ in shape");
  }
  const auto is_flat = [](const Stack& s) { return s.layer_stride == s.rows * s.cells.row_stride; };
  if (is_flat(values) && is_flat(mask)) values.rows *= std::exchange(values.layers, 1);
  for (Index layer = 0; layer < values.layers; ++layer) {
    table.add_piece({values.rows, values.cells, mask.cells});
    values.cells.offset += values.layer_stride;
    mask.cells.offset += mask.layer_stride;
  }
}

// Returns false if it is something else.
bool add_computed(Table& table, Table::Role role, py::handle part) {
  if (!py::isinstance<ComputedColumns>(part)) return false;
  table.add_computed(role, part.cast<std::shared_ptr<ComputedColumns>>());
  return true;
}

void add_block(Table& table, Table::Role role, py::handle block) {
  if (PyList_Check(block.ptr())) {
    Index columns = -1;
    for (py::handle piece : block) add_piece(table, role, piece, columns);
  } else if (!add_computed(table, role, block)) {
    const auto pair = block.cast<py::tuple>();
    add_block(table, role, pair[0]);
    table.set_stored_unit(pair[1].cast<double>());
  }
}

void add_part(Table& table, Table::Role role, py::handle part) {
  if (part.is_none()) return;
  if (PyList_Check(part.ptr())) {
    for (py::handle block : part) {
      add_block(table, role, block);
      table.join_neighbours();
    }
  } else if (Index columns = -1;
             py::isinstance<py::array>(part) || !add_computed(table, role, part)) {
    add_piece(table, role, part, columns);
  }
}

}  // namespace

Table to_table(py::handle x, py::handle y, py::handle weights) {
  Table table;
  add_part(table, Table::Role::feature, x);
  add_part(table, Table::Role::target, y);
  add_part(table, Table::Role::weight, weights);
  if (!table.is_rectangular()) throw py::value_error("the columns differ in length");
  return table;
}

std::pair<py::array_t<double>, View> new_array(Index rows, Index columns) {
  constexpr Index kSize = sizeof(double);
  py::array_t<double> array({rows, columns}, {kSize, rows * kSize});
  return {array, {array.mutable_data(), nullptr, rows, columns, rows}};
}

py::array_t<double> to_array(const View& view) {
  const auto [array, out] = new_array(view.rows, view.columns);
  copy(out, view);
  return array;
}

py::array_t<double> to_exact_array(const View& view) {
  py::array_t<double, py::array::f_style> array({view.rows, view.columns, Index{2}});
  double* data = array.mutable_data();
  copy({data, data + view.rows * view.columns, view.rows, view.columns, view.rows}, view);
  return array;
}

Matrix from_exact_array(py::handle object, Index rows, Index columns) {
  auto array = object.cast<py::array_t<double, py::array::f_style>>();
  if (array.ndim() != 3 || array.shape(0) != rows || array.shape(1) != columns ||
      array.shape(2) != 2) {
    throw py::value_error("a saved matrix has the wrong shape");
  }
  auto* data = const_cast<double*>(array.data());
  return Matrix::copy_of({data, data + rows * columns, rows, columns, rows}, Digits::extended);
}

}  // namespace fast_ols
