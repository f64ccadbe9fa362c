// Built once per instruction set. All but the table has internal linkage, and nothing here may
// use Eigen or a standard library template: see FAST_OLS_INLINE.
#include "kernels/combine.hpp"
#include "kernels/entry_products.hpp"
#include "kernels/exact_strips.hpp"
#include "kernels/lane_solver.hpp"
#include "kernels/multiply.hpp"
#include "kernels/pack.hpp"
#include "kernels/prepare.hpp"
#include "kernels/products.hpp"
#include "kernels/running_sums.hpp"
#include "kernels/scatter.hpp"
#include "kernels/short_groups.hpp"
#include "kernels/spin.hpp"

namespace fast_ols {

extern const Kernels FAST_OLS_TABLE;
const Kernels FAST_OLS_TABLE = {
    .name = FAST_OLS_NAME,
    .lanes = kLanes,
    .pack = pack,
    .combine = combine,
    .root_weights = root_weights,
    .drop_missing = drop_missing,
    .centre_rows = centre_rows,
    .centre_strip = centre_strip<>,
    .norm_bounds = norm_bounds,
    .products_double = products<RoundedSum<double>>,
    .products_extended = products<ExactSum>,
    .multiply = multiply,
    .multiply_strips = multiply_strips,
    .copy_strip = copy_strip,
    .substitute_forward = substitute<false>,
    .substitute_backward = substitute<true>,
    .fill_strip = fill_strip,
    .add_strip_products = add_strip_products,
    .transpose = transpose,
    .add = add,
    .add_entries = add_entries,
    .add_pairs = add_pairs,
    .running_sums = running_sums,
    .add_rows = add_rows,
    .sum_groups = sum_groups<>,
    .scatter = scatter<>,
    .solve_small = solve_small,
    .spin = spin,
};

}  // namespace fast_ols
