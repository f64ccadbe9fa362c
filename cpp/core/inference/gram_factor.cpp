#include "core/inference/gram_factor.hpp"

namespace fast_ols {
namespace {

// Below this size a double-double factorisation is too quick to notice.
constexpr Index kAlwaysExtendedSize = 64;

}  // namespace

std::vector<Index> independent_features(const Solution& solution) {
  std::vector<Index> kept;
  kept.reserve(solution.rank);
  for (Index j = 0; j < solution.features(); ++j) {
    if (is_independent(solution.status[j])) kept.push_back(j);
  }
  return kept;
}

GramFactor::GramFactor(const Solution& solution, Workers& workers) : gram_(solution.gram) {
  const bool by_rows = solution.through_rows;
  const bool whole = by_rows || gram_.rows == solution.rank;
  // The rank is settled, except that X·Xᵀ still holds its dependent rows.
  const Index size = whole ? gram_.rows : solution.rank;
  const Index rank =
      by_rows && solution.model.ridge == 0 ? solution.rank + solution.model.intercept : size;
  const bool rounded =
      size > kAlwaysExtendedSize && rank == size && solution.inverse_norm <= kFloat64InverseNorm;
  if (!whole) {
    gram_ = principal_part(rounded ? gram_.rounded() : gram_, independent_features(solution));
  }
  if (rounded) {
    cholesky_ = whole && solution.cholesky
                    ? solution.cholesky
                    : std::make_shared<Cholesky>(gram_, std::vector<bool>(size),
                                                 kRefinedInverseNorm, workers);
    return;
  }
  std::vector<double> tolerance(size);
  for (Index j = 0; by_rows && j < size; ++j) tolerance[j] = rank_tolerance(0, 0, gram_(j, j));
  ldlt_.emplace(gram_, RankRule(tolerance, rank), workers);
}

void GramFactor::write_orthonormaliser(const View& out, Workers& workers) const {
  if (cholesky_) return cholesky_->invert_transposed(out, workers);
  constexpr Index kColumns = 48;
  const Index tasks = count_steps(out.columns, kColumns);
  workers.for_each(tasks, [&](Index task, int) {
    const Index first = (tasks - 1 - task) * kColumns;
    const Index count = std::min(kColumns, out.columns - first);
    fill_zero(out.column_range(first, count));
    for (Index c = first; c < first + count; ++c)
      out.set(c, c, square_root(ldlt_->inverse_pivot(c)));
    ldlt_->back_substitute(out.block(0, first, first + count, count));
  });
}

}  // namespace fast_ols
