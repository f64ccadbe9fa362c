// Rows in, trustworthy moments out: plans a pass, judges it, and repeats it better if it must.
#pragma once

#include "core/solve/solution.hpp"
#include "core/sums/moments.hpp"

namespace fast_ols {

// Up to this many cells, extended precision costs less than deciding whether it is needed.
constexpr Index kAlwaysExtendedCells = 2048;

enum class Effort { automatic, extended, mixed };

struct Reading {
  Missing missing = Missing::raise;
  Effort effort = Effort::automatic;
};

// Moments that are good for any model, any subset of the features and any merge.
// Throws BadValue.
Moments accumulate(const Table& table, Rows rows, const Reading& reading, Workers& workers);

// The same from the sums of a first float64 pass that the caller has made, unless they will not do.
std::optional<Moments> if_sound(Sums sums, const Table& table, const Plan& plan, Workers& workers);

// The fit of one model, which may need less. It has no coefficients if no row is usable.
Solution fit_moments(const Table& table, Rows rows, const Reading& reading, const Model& model,
                     Workers& workers);

// The fit of moments from `accumulate`.
Solution solve(const Moments& moments, const Model& model, Workers& workers);

// What the fits above give if no row is usable.
Solution without_rows(const Tally& tally);

}  // namespace fast_ols
