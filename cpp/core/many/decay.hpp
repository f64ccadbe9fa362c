// The degrees of freedom of a fit whose rows fade with age.
//
// Row i has the weight w_i·d_i, where w_i is its precision and d_i its decay. With noise of
// variance σ²/w_i, the weighted rss has the mean σ²·Σ d_i·(1 - h_i), where h_i is the row's
// leverage. That sum takes the place of n - rank, which it equals without decay. It is
//
//   Σ d_i - trace((XᵀWDX)⁻¹·XᵀWD²X),
//
// so it takes a second set of sums, with the decay squared. The same for the constant alone takes
// the place of n - 1 in the adjusted R².
#pragma once

#include "core/many/records.hpp"
#include "core/many/tolerances.hpp"

namespace fast_ols {

inline void write_freedoms(const FitSet& fits, const PendingFit& pending, double of_residuals,
                           double of_total) {
  const bool has_digits = of_residuals > kLeastDecayedFreedom * pending.mass;
  fits.freedoms[2 * pending.record] = has_digits ? of_residuals : kNan;
  fits.freedoms[2 * pending.record + 1] = of_total;
}

// For a solution whose record has been written.
void write_freedoms(const FitSet& fits, const PendingFit& pending, const Solution& solution,
                    const Moments& twice_decayed, Workers& workers);

}  // namespace fast_ols
