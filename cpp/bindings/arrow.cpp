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

py::object read_arrow(const py::capsule& capsule, const py::dict& bits_of_format) {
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
  if (schema.dictionary || !bits_of_format.contains(schema.format)) return py::none();
  const auto bits = bits_of_format[schema.format].cast<Index>();

  py::list chunks;
  for (;;) {
    auto received = std::make_unique<Received<ArrowArray>>();
    check(stream->get_next(stream, received.get()));
    if (!received->release) return py::make_tuple(schema.format, chunks);
    if (received->length == 0) continue;
    const ArrowArray& chunk = *received;
    const py::capsule owner(received.release(),
                            [](void* p) { delete static_cast<Received<ArrowArray>*>(p); });
    const auto buffer = [&](int which, Index cell_bits) -> py::object {
      return py::array_t<std::uint8_t>(count_steps((chunk.offset + chunk.length) * cell_bits, 8),
                                       static_cast<const std::uint8_t*>(chunk.buffers[which]),
                                       owner);
    };
    const bool has_nulls = chunk.null_count != 0 && chunk.buffers[0];
    chunks.append(py::make_tuple(buffer(1, bits), has_nulls ? buffer(0, 1) : py::none(),
                                 chunk.offset, chunk.length));
  }
}

}  // namespace

void register_arrow(py::module_& module) { module.def("read_arrow", read_arrow); }

}  // namespace fast_ols
