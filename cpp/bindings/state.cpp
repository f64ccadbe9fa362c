// Moments and solutions as dicts of numbers and arrays. These keys are part of the saved format:
// see docs/formats.md before changing one.
#include "bindings/options.hpp"

namespace fast_ols {
namespace {

// Each value's fields are listed once, and one of these two moves them.
struct Writer {
  py::dict state;

  bool has(const char*) const { return true; }
  template <class T>
  void number(const char* key, const T& value) {
    state[key] = value;
  }
  template <class T>
  void list(const char* key, const std::vector<T>& values, Index) {
    state[key] = to_array(values);
  }
  void matrix(const char* key, const Matrix& value, Index, Index) {
    state[key] = to_exact_array(value);
  }
};

struct Reader {
  py::dict state;

  // A key that version 1 lacks keeps its default.
  bool has(const char* key) const { return state.contains(key); }
  template <class T>
  void number(const char* key, T& value) {
    value = state[key].template cast<T>();
  }
  template <class T>
  void list(const char* key, std::vector<T>& values, Index size) {
    const auto array = state[key].template cast<py::array_t<T, py::array::c_style>>();
    if (array.size() != size) throw py::value_error("a saved list has the wrong length");
    values.assign(array.data(), array.data() + size);
  }
  void matrix(const char* key, Matrix& value, Index rows, Index columns) {
    value = from_exact_array(state[key], rows, columns);
  }
};

template <class Mover>
void move_shared(Mover& mover, Index& p, Index& k, Tally& tally, Scaling& scaling) {
  mover.number("features", p);
  mover.number("targets", k);
  if (p < 0 || k < 1) throw py::value_error("the saved column counts are impossible");
  mover.number("rows", tally.rows);
  mover.number("dropped", tally.dropped);
  mover.number("log_weights", tally.log_weights);
  mover.list("centre", scaling.centre, p + k);
  mover.list("exponent", scaling.exponent, p + k);
  mover.number("weight_exponent", scaling.weight_exponent);
}

template <class Mover>
void move_fields(Mover& mover, Moments& m) {
  move_shared(mover, m.features, m.targets, m.tally, m.scaling);
  mover.list("stored_unit", m.stored_unit, m.columns());
  mover.matrix("products", m.products, m.features + 2, 1 + m.columns());
}

template <class Mover>
void move_fields(Mover& mover, Solution& s) {
  Index p = s.features(), k = s.targets(), size = s.gram.rows;
  move_shared(mover, p, k, s.tally, s.scaling);
  mover.number("intercept", s.model.intercept);
  mover.number("ridge", s.model.ridge);
  if (mover.has("lasso")) mover.number("lasso", s.model.lasso);
  if (mover.has("positive")) mover.number("positive", s.model.positive);
  mover.number("weight", s.weight);
  mover.number("rank", s.rank);
  if (mover.has("absorbed")) mover.number("absorbed", s.absorbed);
  if (mover.has("least_norm")) mover.number("least_norm", s.least_norm);
  mover.number("intercept_determined", s.intercept_determined);
  mover.number("holds_constant", s.holds_constant);
  mover.number("inverse_norm", s.inverse_norm);
  mover.number("through_rows", s.through_rows);
  mover.number("gram_size", size);
  std::vector<std::uint8_t> status;
  for (Status one : s.status) status.push_back(static_cast<std::uint8_t>(one));
  mover.list("status", status, p);
  s.status.clear();
  for (std::uint8_t one : status) s.status.push_back(static_cast<Status>(one));
  const bool consistent =
      std::ranges::count_if(s.status, is_independent) == s.rank && (size == p || size == s.rank);
  if (!s.through_rows && !consistent) throw py::value_error("the saved rank is impossible");
  mover.matrix("coef", s.coef, p, k);
  mover.matrix("by_target", s.by_target, Solution::kTargetRows, k);
  mover.matrix("gram", s.gram, size, size);
  if (!s.through_rows) mover.matrix("mean_remainders", s.mean_remainders, 1, size);
  if (!s.through_rows && !s.model.intercept) mover.matrix("about_mean", s.about_mean, 2, size);
}

template <class T>
void add_state(py::handle type) {
  py::reinterpret_borrow<py::class_<T>>(type)
      .def("state",
           [](T value) {
             Writer writer;
             move_fields(writer, value);
             return writer.state;
           })
      .def("__reduce__",
           [](py::handle self) {
             return py::make_tuple(py::module_::import("fast_ols._saved").attr("restore"),
                                   py::make_tuple(py::type::of(self), self.attr("state")()));
           })
      .def_static("from_state", [](py::dict state) {
        T value;
        Reader reader{std::move(state)};
        move_fields(reader, value);
        return value;
      });
}

}  // namespace

void register_state(py::module_& module) {
  add_state<Moments>(module.attr("Moments"));
  add_state<Solution>(module.attr("Solution"));
}

}  // namespace fast_ols
