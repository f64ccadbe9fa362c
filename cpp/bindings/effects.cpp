// Absorbed effects and instruments.
#include <pybind11/stl.h>

#include "bindings/options.hpp"
#include "core/effects/absorption.hpp"
#include "core/effects/instruments.hpp"
#include "core/effects/prediction.hpp"

namespace fast_ols {
namespace {

using Codes = py::array_t<std::int32_t, py::array::c_style>;
using Flags = py::array_t<bool, py::array::c_style>;
using Weights = py::array_t<double, py::array::c_style>;

void require(bool holds, const char* complaint) {
  if (!holds) throw py::value_error(complaint);
}

void check_codes(const Codes& codes, Index rows, Index levels) {
  require(codes.size() == rows && AbsorbedFactor{codes.data(), levels}.has_valid_codes(rows),
          "the codes do not fit the rows and levels");
}

// Factors with the arrays that hold their codes.
struct HeldFactors : Factors {
  std::vector<Codes> arrays;

  HeldFactors(std::vector<Codes> codes, const std::vector<Index>& levels)
      : arrays(std::move(codes)) {
    require(!arrays.empty() && arrays.size() == levels.size(), "each factor needs its codes");
    rows = arrays[0].size();
    for (std::size_t f = 0; f < arrays.size(); ++f) {
      check_codes(arrays[f], rows, levels[f]);
      push_back({arrays[f].data(), levels[f]});
    }
  }
};

Table checked_table(py::handle x, py::handle y, py::handle weights, const Factors& factors,
                    const ColumnEffects& effects) {
  Table table = to_table(x, y, weights);
  require(table.rows() == factors.rows && table.columns() == effects.columns() &&
              (effects.values.empty() || effects.values.sizes() == factors.sizes()),
          "the data do not fit the effects");
  return table;
}

template <class T>
py::array_t<T> handed_over(std::vector<T> values) {
  auto* owned = new std::vector<T>(std::move(values));
  const py::capsule owner(owned, [](void* held) { delete static_cast<std::vector<T>*>(held); });
  return py::array_t<T>(std::ssize(*owned), owned->data(), owner);
}

// These states pass between the processes of one fit, and are never saved.
py::object state_of(const LevelTable& table) {
  if (table.empty()) return py::none();
  const bool exact = table.digits() == Digits::extended;
  return py::make_tuple(table.sizes(), table.columns(),
                        exact ? to_exact_array(table.entries()) : to_array(table.entries()));
}

LevelTable to_level_table(py::handle state) {
  if (state.is_none()) return {};
  auto [sizes, columns, entries] =
      state.cast<std::tuple<std::vector<Index>, Index, py::array_t<double, py::array::f_style>>>();
  Workers workers(1);
  const LevelTable table(sizes, columns, entries.ndim() == 3 ? Digits::extended : Digits::float64,
                         workers);
  const View to = table.entries();
  const Index cells = to.rows * to.columns;
  require(entries.size() == cells * (to.lo ? 2 : 1), "these are not sums by level");
  std::copy_n(entries.data(), cells, to.hi);
  if (to.lo) std::copy_n(entries.data() + cells, cells, to.lo);
  return table;
}

Matrix to_matrix(const py::array& exact) {
  return from_exact_array(exact, exact.shape(0), exact.shape(1));
}

// Each part comes with the places of its levels among all, or with none if it has all.
LevelSums total_sums(const std::vector<std::pair<LevelSums, std::vector<Codes>>>& parts,
                     const std::vector<Index>& sizes) {
  const LevelTable& first = parts.at(0).first.sums;
  Workers workers(1);
  LevelSums total{{sizes, first.columns(), first.digits(), workers},
                  std::vector<double>(first.columns())};
  for (const auto& [part, arrays] : parts) {
    require(part.sums.columns() == first.columns() &&
                (arrays.empty()
                     ? part.sums.sizes() == sizes
                     : arrays.size() == sizes.size() && part.sums.sizes().size() == sizes.size()),
            "the sums do not fit together");
    std::vector<const std::int32_t*> places;
    for (std::size_t f = 0; f < arrays.size(); ++f) {
      check_codes(arrays[f], part.sums.sizes()[f], sizes[f]);
      places.push_back(arrays[f].data());
    }
    total.sums.add(part.sums, places);
    for (Index j = 0; j < first.columns(); ++j)
      total.norms[j] = std::hypot(total.norms[j], part.norms[j]);
  }
  return total;
}

void check_places(const Absorption& absorption, const Solution& solution,
                  const std::vector<Index>& columns) {
  const auto is_inside = [&](Index j) { return j >= 0 && j < absorption.effects().columns(); };
  require(std::ssize(columns) == solution.features() + solution.targets() &&
              std::all_of(columns.begin(), columns.end(), is_inside) && absorption.is_ready(),
          "the fit is not one of these columns");
}

void register_graph(py::module_& module) {
  using G = const LevelGraph&;
  py::class_<HeldFactors>(module, "Factors")
      .def(py::init<std::vector<Codes>, const std::vector<Index>&>());

  module.def("usable_weights",
             [](py::handle x, py::handle y, py::handle weights, const Settings& settings) {
               const Table table = to_table(x, y, weights);
               return handed_over(released(settings.threads, [&](Workers& workers) {
                 return usable_weights(table, settings.reading.missing, workers);
               }));
             });
  module.def("sample_columns", [](py::handle x, py::handle y, py::handle weights) {
    const Table table = to_table(x, y, weights);
    Scaling scaling(table.columns());
    centre_on_sample(scaling, table, table.all_rows(), Missing::drop);
    std::vector<double> units;
    for (Index j = 0; j < table.columns(); ++j) units.push_back(table.stored_unit(j));
    return py::make_tuple(to_array(scaling.centre), to_array(units));
  });

  py::class_<LevelGraph>(module, "LevelGraph")
      .def(py::init(
               [](const HeldFactors& factors, const Weights& weights, const Settings& settings) {
                 require(weights.size() == 0 || weights.size() == factors.rows,
                         "each row needs a weight");
                 const std::span<const double> given(weights.data(), weights.size());
                 return released(settings.threads, [&](Workers& workers) {
                   return LevelGraph(factors, {given.begin(), given.end()}, settings.frequency,
                                     workers);
                 });
               }),
           py::keep_alive<1, 2>())
      .def_property_readonly("rows", &LevelGraph::rows)
      .def_property_readonly("singletons", &LevelGraph::singletons)
      .def_property_readonly("weight_exponent", &LevelGraph::weight_exponent)
      .def("weights",
           [](py::handle self) {
             const std::vector<double>& weights = self.cast<G>().weights();
             return py::array_t<double>(std::ssize(weights), weights.data(), self);
           })
      .def("in_use",
           [](G graph) {
             py::list result;
             for (Index f = 0; f < graph.factors().count(); ++f) {
               Flags flags(graph.factors()[f].levels);
               graph.mark_in_use(f, flags.mutable_data());
               result.append(flags);
             }
             return result;
           })
      .def("components",
           [](G graph) {
             py::list result;
             for (const Components& pair : graph.components()) {
               if (pair.count <= 1) continue;
               result.append(py::make_tuple(pair.first, pair.second, to_array(pair.of_first),
                                            to_array(pair.of_second)));
             }
             return result;
           })
      // Without the factors that are nested in any of the clusterings.
      .def("parameters", [](G graph, const std::vector<Codes>& clusterings) {
        for (const Codes& codes : clusterings)
          require(codes.size() == graph.factors().rows, "each row needs a cluster");
        std::vector<Index> counted;
        for (Index f = 0; f < graph.factors().count(); ++f) {
          const auto holds = [&](const Codes& codes) { return graph.is_nested(f, codes.data()); };
          if (std::none_of(clusterings.begin(), clusterings.end(), holds)) counted.push_back(f);
        }
        return graph.parameters(counted);
      });
}

void register_effect_columns(py::module_& module) {
  py::class_<LevelSums>(module, "LevelSums")
      .def_static("total", total_sums)
      .def(py::pickle(
          [](const LevelSums& self) { return py::make_tuple(state_of(self.sums), self.norms); },
          [](const py::tuple& state) {
            return LevelSums{to_level_table(state[0]), state[1].cast<std::vector<double>>()};
          }));

  py::class_<ColumnEffects>(module, "ColumnEffects")
      .def("next_sums",
           [](const ColumnEffects& self, py::handle x, py::handle y, py::handle weights,
              const HeldFactors& factors, const HeldFactors& summed_by, const Weights& scaled,
              const Settings& settings) {
             const Table table = checked_table(x, y, weights, factors, self);
             require(summed_by.rows == table.rows() &&
                         (scaled.size() == 0 || scaled.size() == table.rows()),
                     "each row needs a level and a weight");
             const std::span<const double> given(scaled.data(), scaled.size());
             return released(settings.threads, [&](Workers& workers) {
               return next_sums(table, factors, summed_by, given, self, settings.reading.missing,
                                workers);
             });
           })
      .def(py::pickle(
          [](const ColumnEffects& self) {
            return py::make_tuple(state_of(self.values), self.centre, self.mean, self.stored_unit);
          },
          [](const py::tuple& state) {
            const auto part = [&](int i) { return state[i].cast<std::vector<double>>(); };
            return ColumnEffects{to_level_table(state[0]), part(1), part(2), part(3)};
          }));

  py::class_<LessEffects, ComputedColumns, std::shared_ptr<LessEffects>>(module, "LessEffects")
      .def(py::init([](py::handle x, py::handle y, const HeldFactors& factors,
                       const ColumnEffects& effects, bool targets) {
             const Table table = checked_table(x, y, py::none(), factors, effects);
             require(!effects.values.empty(), "the effects have not been found");
             return std::make_shared<LessEffects>(table, factors, effects,
                                                  targets ? table.features() : 0,
                                                  targets ? table.targets() : table.features());
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>());

  py::class_<WeightsInUse, ComputedColumns, std::shared_ptr<WeightsInUse>>(module, "WeightsInUse")
      .def(py::init([](py::handle x, py::handle weights, const HeldFactors& factors,
                       const py::tuple& in_use) {
             const Table table = to_table(x, py::none(), weights);
             require(table.rows() == factors.rows && in_use.size() == factors.size(),
                     "the data do not fit the factors");
             std::vector<const bool*> flags;
             for (Index f = 0; f < factors.count(); ++f) {
               require(
                   Flags::check_(in_use[f]) && in_use[f].cast<Flags>().size() == factors[f].levels,
                   "each level needs a flag");
               flags.push_back(in_use[f].cast<Flags>().data());
             }
             return std::make_shared<WeightsInUse>(table, factors, flags);
           }),
           py::keep_alive<1, 3>(), py::keep_alive<1, 4>(), py::keep_alive<1, 5>());
}

py::list to_vectors(const std::vector<Matrix>& columns) {
  py::list arrays;
  for (const Matrix& column : columns) arrays.append(to_array(column).attr("ravel")());
  return arrays;
}

void register_absorption(py::module_& module) {
  using A = const Absorption&;
  py::class_<Absorption>(module, "Absorption")
      .def(py::init([](const LevelGraph& graph, const std::vector<double>& centre,
                       const std::vector<double>& units, const Settings& settings) {
             require(graph.rows() > 0 && !centre.empty() && centre.size() == units.size(),
                     "there is nothing to absorb");
             return released(settings.threads, [&](Workers& workers) {
               return std::make_unique<Absorption>(graph, centre, units, workers);
             });
           }),
           py::keep_alive<1, 2>())
      .def_property_readonly("is_ready", &Absorption::is_ready)
      .def("ask_for_all_digits", &Absorption::ask_for_all_digits)
      .def("column_effects", [](A self) { return self.effects(); })
      .def("add",
           [](Absorption& self, const LevelSums& sums, const Settings& settings) {
             released(settings.threads, [&](Workers& workers) { self.add(sums, workers); });
           })
      .def("suits",
           [](A self, const Solution& solution, const std::vector<Index>& columns) {
             check_places(self, solution, columns);
             return self.suits(solution, columns);
           })
      .def("dependence",
           [](A self, const Solution& solution, const std::vector<Index>& columns,
              const Settings& settings) -> py::tuple {
             check_places(self, solution, columns);
             const Absorption::Dependence found = released(settings.threads, [&](Workers& workers) {
               return self.dependence(solution, columns, workers);
             });
             if (found.columns.empty()) return py::make_tuple(py::none(), py::list());
             return py::make_tuple(to_exact_array(found.columns), to_vectors(found.effects));
           })
      .def("null_effects",
           [](Absorption& self, const Settings& settings) {
             return to_vectors(released(
                 settings.threads, [&](Workers& workers) { return self.null_effects(workers); }));
           })
      .def("with_effects", [](A self, const Solution& solution, const std::vector<Index>& columns,
                              Index parameters) {
        check_places(self, solution, columns);
        const Absorption::WholeFit whole = self.with_effects(solution, columns, parameters);
        py::list arrays;
        for (const Matrix& effects : whole.effects) {
          const std::vector<Index> shape{effects.rows, effects.columns, 1};
          arrays.append(effects.lo ? py::array(to_exact_array(effects))
                                   : to_array(effects).reshape(shape));
        }
        return py::make_tuple(whole.solution, arrays);
      });
}

py::array predict_levels(const Solution& solution, py::handle x, py::handle y,
                         const HeldFactors& factors,
                         const std::vector<py::array_t<double, py::array::f_style>>& arrays,
                         const Settings& settings) {
  const Table table = to_table(x, y, py::none());
  check_columns(table, solution);
  require(table.rows() == factors.rows && arrays.size() == factors.size(),
          "the data do not fit the effects");
  std::vector<View> effects;
  for (const auto& array : arrays) {
    const Index levels = factors[effects.size()].levels, cells = levels * solution.targets();
    require(array.size() == cells || array.size() == 2 * cells,
            "the effects do not fit the levels");
    double* hi = const_cast<double*>(array.data());
    effects.push_back(
        {hi, array.size() > cells ? hi + cells : nullptr, levels, solution.targets(), levels});
  }
  const auto result = new_array(table.rows(), solution.targets());
  released(settings.threads, [&](Workers& workers) {
    predict_with_effects(table, solution, factors, effects, settings.reading.missing, result.second,
                         workers);
  });
  return result.first;
}

void register_instruments(py::module_& module) {
  module.def("with_absorbed", [](Solution solution, const Solution& model) {
    solution.absorbed = model.absorbed;
    return solution;
  });

  py::class_<Mixing>(module, "Mixing")
      .def_readonly("origins", &Mixing::origin)
      .def(py::pickle(
          [](const Mixing& self) {
            return py::make_tuple(self.scaling.centre, self.scaling.exponent, self.features,
                                  self.origin, to_exact_array(self.coef), to_exact_array(self.base),
                                  self.copies, self.digits == Digits::extended);
          },
          [](const py::tuple& state) {
            Mixing mixing;
            mixing.scaling.centre = state[0].cast<std::vector<double>>();
            mixing.scaling.exponent = state[1].cast<std::vector<int>>();
            mixing.features = state[2].cast<Index>();
            mixing.origin = state[3].cast<std::vector<Index>>();
            mixing.coef = to_matrix(state[4]);
            mixing.base = to_matrix(state[5]);
            mixing.copies = state[6].cast<Index>();
            mixing.digits = state[7].cast<bool>() ? Digits::extended : Digits::float64;
            return mixing;
          }));

  py::class_<MixedColumns, ComputedColumns, std::shared_ptr<MixedColumns>>(module, "MixedColumns")
      .def_property_readonly("count", [](const MixedColumns& self) { return self.columns(); })
      .def(py::init([](py::handle x, py::handle y, const Mixing& mixing, bool targets) {
             const Table table = to_table(x, y, py::none());
             require(table.columns() == mixing.coef.rows,
                     "the data do not have the columns of the fit");
             return std::make_shared<MixedColumns>(
                 table, mixing, targets ? Table::Role::target : Table::Role::feature);
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>());

  py::class_<Regression>(module, "Regression")
      .def_property_readonly("solution", [](const Regression& self) { return self.solution; })
      .def_property_readonly("columns", [](const Regression& self) { return self.columns; });

  py::class_<TwoStages>(module, "TwoStages")
      .def(py::init([](const Moments& moments, Index exogenous, Index instruments, bool is_extended,
                       const Settings& settings) {
        require(moments.tally.rows > 0 && exogenous >= 0 && instruments > 0 &&
                    exogenous + instruments < moments.features,
                "the moments do not have these columns");
        return released(settings.threads, [&](Workers& workers) {
          return TwoStages(moments, exogenous, instruments, settings.model,
                           is_extended ? Precision::extended : Precision::float64, workers);
        });
      }))
      .def_readonly("first", &TwoStages::first)
      .def_readonly("second", &TwoStages::second)
      .def_readonly("control", &TwoStages::control)
      .def_readonly("validity", &TwoStages::validity)
      .def_property_readonly("untouched", [](const TwoStages& self) { return self.untouched; })
      .def_readonly("endogenous_rank", &TwoStages::endogenous_rank)
      .def_readonly("projected_rank", &TwoStages::projected_rank)
      .def_readonly("needs_extended", &TwoStages::needs_extended);
}

}  // namespace

void register_effects(py::module_& module) {
  register_graph(module);
  register_effect_columns(module);
  register_absorption(module);
  register_instruments(module);
  module.def("predict_with_effects", predict_levels);
}

}  // namespace fast_ols
