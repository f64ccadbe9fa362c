// Tells which slopes and which predictions a fit with dependent or void columns leaves open.
//
// A prediction is determined if the row obeys every dependence of the fitted rows. Keeping them all
// would take p² numbers a fit. A probe is one combination of them, with factors that have no
// pattern, so that a row which breaks any of them breaks the probe. Each is divided by its own
// rounding first. A probe has p + 1 entries: its value on the fitted rows, and a factor for each
// x - centre. That factor is zero where the slope is determined.
#pragma once

#include "core/many/tolerances.hpp"
#include "core/solve/solution.hpp"

namespace fast_ols {

// The factors without a pattern, between 1 and 2: one for each feature.
std::vector<double> probe_mix(Index features);

// A probe's value on one row, a feature at a time.
class ProbeReading {
 public:
  explicit ProbeReading(double on_fitted_rows) : value_(-on_fitted_rows) {}

  void add(double factor, double x, double centre, double stored_unit) {
    value_ += factor * (x - centre);
    rounding_ += std::abs(factor * x) * stored_unit;
  }
  bool is_determined() const {
    return std::abs(value_) <= kProbeMargin + kProbeRoundings * rounding_ &&
           std::isfinite(rounding_);
  }

 private:
  double value_, rounding_ = 0;
};

}  // namespace fast_ols
