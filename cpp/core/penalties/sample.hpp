// A set of rows to fit a path to, or to test one on.
#pragma once

#include "core/fit/accumulate.hpp"
#include "core/penalties/system.hpp"

namespace fast_ols {

// Moments, or the rows themselves where they take less room.
struct Sample {
  Moments moments;               // of the targets alone, if there is a table
  std::optional<Table> table{};  // a view: the data must outlive the sample
  std::vector<Index> usable{};   // its rows

  Index features() const { return table ? table->features() : moments.features; }
  Rows rows() const { return {0, std::ssize(usable), usable.data()}; }
};

// Whether XᵀX would be both large and larger than X. A lasso needs only the part of it that its
// active columns make, so then the size of a sparse X is that of its entries.
bool is_wide(const Table& table, Rows rows, bool has_lasso);

// Throws BadValue.
Sample sample_of(const Table& table, Rows rows, const Reading& reading, bool keep_rows,
                 Workers& workers);

// The model gives all but the penalties. Neighbours in the list should be alike, since each fit
// starts from the last. The sample must have a row.
Coefficients solve_path(const Sample& sample, const Model& model, Penalties penalties,
                        Workers& workers);

// The root of the weighted mean squared residual, for each column of the coefficients.
std::vector<double> root_mean_squares(const Sample& sample, const Coefficients& coefficients,
                                      Workers& workers);

// The least lasso that keeps every slope at zero.
double largest_lasso(const Sample& sample, const Model& model, Workers& workers);

// The ends of a range of ridges, from one that leaves little of any slope to one that does little.
std::pair<double, double> ridge_range(const Sample& sample, const Model& model, Workers& workers);

}  // namespace fast_ols
