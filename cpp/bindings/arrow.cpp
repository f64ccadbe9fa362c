// The buffers of a column that offers the Arrow C stream interface, without a copy.
#include <memory>

#include "bindings/bindings.hpp"

namespace fast_ols {
namespace {

// The layouts that the Arrow C data interface fixes. Whoever receives one must release it.
struct ArrowSchema {
  const char *format, *name, *metadata;
  std::int64_t flags, n_children;
  ArrowSchema **children, *dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  ArrowArray **children, *dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

template <class T>
struct Received : T {
  Received() : T{} {}
  Received(const Received&) = delete;
  ~Received() {
    if (this->release) this->release(this);
  }
};

py::object read_arrow(const py::capsule& capsule, const py::dict& type_of_format) {
  auto* stream =
      static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream"));
  if (!stream) throw py::error_already_set();
  const auto check = [&](int status) {
    const char* message = status ? stream->get_last_error(stream) : nullptr;
    if (status) throw py::value_error(message ? message : "the Arrow column could not be read");
  };
  Received<ArrowSchema> schema;
  check(stream->get_schema(stream, &schema));
  // A dictionary's format is that of its indices, which are not the column's values.
  if (schema.dictionary || !type_of_format.contains(schema.format)) return py::none();
  const py::dtype type = type_of_format[schema.format];

  py::list pieces;
  for (;;) {
    auto received = std::make_unique<Received<ArrowArray>>();
    check(stream->get_next(stream, received.get()));
    if (!received->release) return pieces;
    if (received->length == 0) continue;
    const ArrowArray& chunk = *received;
    const py::capsule owner(received.release(),
                            [](void* p) { delete static_cast<Received<ArrowArray>*>(p); });
    const auto bits = [&](int which) -> py::object {
      const py::array_t<std::uint8_t> bytes(count_steps(chunk.offset + chunk.length, 8),
                                            static_cast<const std::uint8_t*>(chunk.buffers[which]),
                                            owner);
      return py::make_tuple(bytes, chunk.offset, chunk.length);
    };
    const auto numbers = [&]() -> py::object {
      const char* first =
          static_cast<const char*>(chunk.buffers[1]) + chunk.offset * type.itemsize();
      return py::array(type, {chunk.length}, {type.itemsize()}, first, owner);
    };
    const py::object values = type.kind() == 'b' ? bits(1) : numbers();
    const bool has_nulls = chunk.null_count != 0 && chunk.buffers[0];
    pieces.append(has_nulls ? py::object(py::make_tuple(values, bits(0))) : values);
  }
}

}  // namespace

void register_arrow(py::module_& module) { module.def("read_arrow", read_arrow); }

}  // namespace fast_ols
