// The pass for robust covariances. _stats/robust.py says how the pieces go together.
#include <pybind11/stl.h>

#include "bindings/inference.hpp"
#include "core/data/pairs.hpp"
#include "core/inference/cluster_sums.hpp"
#include "core/inference/moving_sums.hpp"

namespace fast_ols {
namespace {

using Codes = py::array_t<std::int32_t, py::array::c_style>;
using Order = py::array_t<Index, py::array::c_style>;

// One batch of rows, and how they are scored.
struct Scorer {
  const Inference& inference;
  Table table;
  ScoreOptions options;

  template <class Work>
  auto run(bool by_entries, const Work& work) const {
    return released(inference.settings.threads, [&](Workers& workers) {
      return work(Scoring(table, inference.solution, inference.basis, options, by_entries),
                  workers);
    });
  }

  const std::int32_t* entries(const Codes& codes) const {
    if (codes.size() != table.rows()) throw py::value_error("the codes do not fit the rows");
    return codes.data();
  }
};

Rows in_order(const std::optional<Order>& order, Index rows) {
  if (!order) return {0, rows};
  const auto outside = [&](Index row) { return row < 0 || row >= rows; };
  if (std::any_of(order->data(), order->data() + order->size(), outside))
    throw py::index_error("no such row");
  return {0, order->size(), order->data()};
}

// An array with a row for each column, which takes the matrix over.
py::array shared_rows(const Matrix& matrix) {
  constexpr Index kSize = sizeof(double);
  const py::capsule owner(new Matrix(matrix),
                          [](void* held) { delete static_cast<Matrix*>(held); });
  return py::array_t<double>({matrix.columns, matrix.rows}, {matrix.stride * kSize, kSize},
                             matrix.hi, owner);
}

template <class T>
py::array shared_list(std::vector<T>& values) {
  auto* held = new std::vector<T>(std::move(values));
  return py::array_t<T>(std::ssize(*held), held->data(), py::capsule(held, [](void* list) {
                          delete static_cast<std::vector<T>*>(list);
                        }));
}

// For each clustering, its counts of rows and each target's sums: an array, or compressed rows.
// Then a meat that holds only the lone rows, the pending centres, and whether products need care.
py::tuple cluster_sums(const Scorer& self, const std::vector<std::pair<Codes, Index>>& labels) {
  std::vector<Clustering> clusterings;
  for (const auto& [codes, count] : labels) clusterings.push_back({self.entries(codes), count});
  Meat lone;
  std::vector<double> centres;
  bool is_extended = false;
  std::vector<ClusterSums> sums = self.run(true, [&](const Scoring& scoring, Workers& workers) {
    auto [found, lone_rows] = sum_by_cluster(scoring, clusterings, workers);
    lone = {scoring.in_basis, 0, {}, std::move(lone_rows)};
    centres = pending_centres(scoring);
    is_extended = scoring.products == Precision::extended;
    return std::move(found);
  });
  py::list tables;
  for (ClusterSums& one : sums) {
    py::list targets;
    for (const Matrix& dense : one.dense) targets.append(shared_rows(dense));
    for (SparseSums& sparse : one.sparse) {
      targets.append(py::make_tuple(shared_list(sparse.values), shared_list(sparse.columns),
                                    shared_list(sparse.starts)));
    }
    tables.append(py::make_tuple(shared_list(one.rows), targets));
  }
  return py::make_tuple(tables, std::move(lone), to_array(centres), is_extended);
}

// With `lags`, the moving sums of the clusters that `order` lists.
Meat meat_of_sums(const Meat& lone, const py::list& sums, const std::vector<double>& centres,
                  bool is_extended, std::optional<Index> lags, const std::optional<Order>& order,
                  const Settings& settings) {
  std::vector<Table> tables;
  for (py::handle one : sums) tables.push_back(to_table(one, py::none(), py::none()));
  const auto differs = [&](const Table& table) {
    return table.rows() != tables[0].rows() || table.features() != tables[0].features() ||
           (!centres.empty() && table.features() != std::ssize(centres));
  };
  if (tables.empty() || std::ranges::any_of(tables, differs) || lags.value_or(0) < 0) {
    throw py::value_error("these are not cluster sums");
  }
  const Rows rows = in_order(order, tables[0].rows());
  return released(settings.threads, [&](Workers& workers) {
    const Precision precision = is_extended ? Precision::extended : Precision::float64;
    Meat meat = lags
                    ? close_windows(window_meat(tables, rows, lone.in_basis, *lags, workers), *lags)
                    : cluster_meat(tables, lone.in_basis, precision, workers);
    centre_meat(meat, centres, workers);
    meat.lone_rows = lone.lone_rows;
    return meat;
  });
}

py::array_t<double> layers(const std::vector<Matrix>& matrices, bool remainders) {
  const Index size = matrices[0].rows;
  py::array_t<double> result({static_cast<Index>(matrices.size()), size, size});
  for (Index t = 0; t < std::ssize(matrices); ++t) {
    copy(view_of_array(result, size, size, t),
         remainders ? matrices[t].remainders() : matrices[t].rounded());
  }
  return result;
}

py::dict finish(const Inference& self, const std::vector<std::pair<const Meat*, double>>& given,
                py::handle given_total, bool adds_rows) {
  const Index k = self.solution.targets();
  std::vector<Term> terms;
  for (const auto& [meat, factor] : given) {
    const Index size = given[0].first->in_basis ? self.basis.size() : 1 + self.solution.features();
    if (!meat || std::ssize(meat->products) != k || meat->products[0].rows != size) {
      throw py::value_error("the meat does not belong to this fit");
    }
    terms.push_back({meat, factor});
  }
  const View total = given_total.is_none()
                         ? View{}
                         : view_of_array(given_total, terms.at(0).meat->products[0].rows, k);
  const auto [sandwich, shows_rounding] = released(self.settings.threads, [&](Workers& workers) {
    return make_sandwich(self.solution, self.basis, terms, total, adds_rows, workers);
  });
  using namespace py::literals;
  return py::dict("meat"_a = layers(sandwich.meat, false),
                  "meat_remainders"_a =
                      sandwich.meat[0].lo ? py::object(layers(sandwich.meat, true)) : py::none(),
                  "rounding"_a = to_rows(sandwich.rounding),
                  "variances"_a = to_rows(sandwich.variances),
                  "lone_rows"_a = to_rows(sandwich.lone_rows), "shows_rounding"_a = shows_rounding);
}

py::list exact_arrays(const std::vector<Matrix>& matrices) {
  py::list arrays;
  for (const Matrix& matrix : matrices) arrays.append(to_exact_array(matrix));
  return arrays;
}

std::vector<Matrix> exact_matrices(py::handle arrays, Digits digits) {
  std::vector<Matrix> matrices;
  for (py::handle one : arrays) {
    const auto array = one.cast<py::array>();
    matrices.push_back(
        Matrix::copy_of(from_exact_array(array, array.shape(0), array.shape(1)), digits));
  }
  return matrices;
}

template <class T>
std::span<const T> span_of(const py::array_t<T, py::array::c_style>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

using Numbered = std::pair<Codes, Order>;

std::pair<NumberedLabels, NumberedLabels> to_labels(const Numbered& first, const Numbered& second) {
  if (first.first.size() != second.first.size())
    throw py::value_error("the labels differ in length");
  return {{span_of(first.first), span_of(first.second)},
          {span_of(second.first), span_of(second.second)}};
}

void register_pairs(py::module_& module) {
  module.def("mark_pairs", [](const Numbered& first, const Numbered& second) {
    const auto labels = to_labels(first, second);
    py::array_t<std::uint32_t> marks(first.first.size());
    std::uint32_t* out = marks.mutable_data();
    released(1, [&](Workers& workers) { mark_pairs(labels.first, labels.second, out, workers); });
    return marks;
  });
  module.def("table_of_repeats", [](const py::array_t<std::uint32_t, py::array::c_style>& sorted) {
    return to_array(table_of_repeats(span_of(sorted)));
  });
  module.def("shared_pair_codes", [](const Numbered& first, const Numbered& second,
                                     const py::array_t<std::uint8_t, py::array::c_style>& repeats) {
    const auto labels = to_labels(first, second);
    Codes codes(first.first.size());
    std::int32_t* out = codes.mutable_data();
    const std::vector<Index> first_rows = released(1, [&](Workers& workers) {
      return encode_shared_pairs(labels.first, labels.second, span_of(repeats), out, workers);
    });
    return py::make_tuple(codes, to_array(first_rows));
  });
}

}  // namespace

void register_robust(py::module_& module) {
  register_pairs(module);
  py::class_<Meat>(module, "Meat")
      .def("merge",
           [](const Meat& self, const Meat& later, Index lags) {
             const WithoutGil release;
             Meat total = self.copy();
             total.heads.empty() ? total.add(later) : join_windows(total, later, lags);
             return total;
           })
      .def("close_windows", close_windows, py::call_guard<WithoutGil>())
      .def(py::pickle(
          [](const Meat& m) {
            return py::make_tuple(m.in_basis, m.noise, exact_arrays(m.products), m.lone_rows,
                                  exact_arrays(m.heads), exact_arrays(m.tails));
          },
          [](const py::tuple& s) {
            return Meat{s[0].cast<bool>(),
                        s[1].cast<double>(),
                        exact_matrices(s[2], Digits::extended),
                        s[3].cast<std::vector<double>>(),
                        exact_matrices(s[4], Digits::float64),
                        exact_matrices(s[5], Digits::float64)};
          }));

  py::class_<Scorer>(module, "Scorer")
      .def(py::init([](const Inference& inference, const py::tuple& blocks, int leverage_power,
                       bool careful) {
             const Settings& settings = inference.settings;
             Scorer scorer{inference,
                           inference.table(blocks[0], blocks[1], blocks[2]),
                           {settings.reading.missing, settings.frequency, leverage_power, careful}};
             if (scorer.table.targets() == 0) throw py::value_error("scores need the targets");
             return scorer;
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def("row_meat",
           [](const Scorer& self, const std::optional<Codes>& given) {
             const std::int32_t* codes = given ? self.entries(*given) : nullptr;
             return self.run(true,
                             [&](const Scoring& s, Workers& w) { return row_meat(s, codes, w); });
           })
      .def("window_meat",
           [](const Scorer& self, Index lags, const std::optional<Order>& order) {
             if (lags < 0) throw py::value_error("lags must not be negative");
             const Rows rows = in_order(order, self.table.rows());
             return self.run(false, [&](const Scoring& s, Workers& w) {
               return window_meat(s, rows, lags, w);
             });
           })
      .def("cluster_sums", cluster_sums);
  module.def("meat_of_sums", meat_of_sums);
  module.def("make_sandwich", finish);
}

}  // namespace fast_ols
