#include "core/penalties/active_set.hpp"

#include <stdexcept>

#include "core/penalties/tolerances.hpp"
#include "core/solve/rank.hpp"

namespace fast_ols {
namespace {

constexpr Index kFewestAdmitted = 8;
constexpr int kMostReturns = 3;
// A float64 factor that is good enough settles within this many steps, and a double-double one
// gains nothing from more.
constexpr int kMostSteps = 3;

View in_digits(const View& view, Digits digits) {
  return digits == Digits::extended ? view : view.rounded();
}

}  // namespace

ActiveSet::ActiveSet(const Moments& system, Index target, const Model& model, Workers& workers)
    : system_(system),
      target_(target),
      model_(model),
      workers_(workers),
      target_norm_(std::sqrt(std::max(0.0, system.yy()(0, target)))),
      ridge_(system.features),
      threshold_(system.features),
      norm_(system.features),
      tolerance_(system.features),
      sign_(system.features),
      slopes_(Matrix::zeros(system.features, 1, Digits::extended)),
      gradient_(Matrix::zeros(system.features, 1, Digits::extended)) {}

void ActiveSet::start_from(const View& slopes) {
  copy(slopes_, slopes);
  active_.clear();
  for (Index j = 0; j < slopes.rows; ++j) {
    sign_[j] = (slopes(j) > 0) - (slopes(j) < 0);
    if (sign_[j] != 0) active_.push_back(j);
  }
  penalty_.ridge = -1;
}

void ActiveSet::solve(Penalty penalty) {
  set_penalty(penalty);
  const Index p = system_.features;
  // Rounding may keep the first search from ending. It only has to come near.
  search(Digits::float64, 4 * p + 16);
  find_gradient(Digits::extended);
  if (search(Digits::extended, 4 * p + 16)) return;
  refactor(Digits::extended);
  if (search(Digits::extended, 64 * p + 256)) return;
  throw std::domain_error(
      "The columns of X are so nearly dependent that rounding hides which of them the penalty "
      "selects. Remove or combine similar columns, or set ridge.");
}

void ActiveSet::set_penalty(Penalty penalty) {
  const Scaling& scaling = system_.scaling;
  const int target_exponent = scaling.exponent[system_.features + target_];
  for (Index j = 0; j < system_.features; ++j) {
    threshold_[j] = times_two_to(penalty.lasso / 2,
                                 -scaling.exponent[j] - target_exponent - scaling.weight_exponent);
  }
  const bool same_matrix = std::exchange(penalty_, penalty).ridge == penalty.ridge;
  if (same_matrix && factor_.digits() == Digits::float64) return;
  most_rank_ = penalty.ridge > 0 ? system_.features : system_.tally.rows - model_.intercept;
  clear_pivot_ = kLeastFloat64Pivot;
  for (Index j = 0; j < system_.features; ++j) {
    ridge_[j] = scaling.scaled_ridge(j, penalty.ridge);
    const double diagonal = system_.centred_square(j) + ridge_[j];
    tolerance_[j] = rank_tolerance(system_.stored_unit[j], system_.uncentred_square(j), diagonal);
    norm_[j] = is_void(diagonal, tolerance_[j]) ? 0 : std::sqrt(diagonal);
    if (norm_[j] == 0) continue;
    clear_pivot_ = std::max(clear_pivot_, square(kClearResidual * tolerance_[j]) / diagonal);
  }
  refactor(Digits::float64);
}

// Returns whether the conditions hold, as far as a gradient of these digits shows.
bool ActiveSet::search(Digits digits, Index most_rounds) {
  minimise(digits);
  // Columns that were admitted alone and did not stay: rounding made them look wanted.
  std::vector<bool> tried(system_.features);
  std::vector<int> entries(system_.features);
  bool singly = false;
  for (Index round = 0; round < most_rounds; ++round) {
    workers_.checkpoint();
    std::vector<Index> wanted = violators(digits, tried, entries);
    if (wanted.empty()) return true;
    const Index a = factor_.size();
    const Index room =
        singly ? 1 : std::min(std::max(kFewestAdmitted, a), (most_rank_ - a + 1) / 2);
    wanted.resize(std::clamp<Index>(room, 1, std::ssize(wanted)));

    std::vector<Index> entrants;
    for (const Index j : wanted) {
      const Index first = first_equal(j);
      if (sign_[first] != 0) continue;
      sign_[first] = gradient_(first) > 0 || model_.positive ? 1 : -1;
      entrants.push_back(first);
      ++entries[j];
    }
    admit(entrants, true);
    const auto stays = [&](Index j) { return sign_[j] != 0; };
    if (std::ranges::any_of(entrants, stays)) minimise(digits);
    singly = std::ranges::none_of(entrants, stays);
    if (!singly) {
      tried.assign(tried.size(), false);
    } else if (wanted.size() == 1) {
      tried[wanted[0]] = true;
      --round;
    }
  }
  return false;
}

// Those that promise the most come first.
std::vector<Index> ActiveSet::violators(Digits digits, const std::vector<bool>& tried,
                                        const std::vector<int>& entries) const {
  const double noise =
      (digits == Digits::extended ? kExtendedNoise : kFloat64GradientNoise) * size_of_terms();
  std::vector<std::pair<double, Index>> ranked;
  for (Index j = 0; j < system_.features; ++j) {
    if (sign_[j] != 0 || norm_[j] == 0 || tried[j]) continue;
    const Extended pull =
        gradient_(j) < 0 && !model_.positive ? -gradient_.get(j) : gradient_.get(j);
    const double excess = (pull.hi - threshold_[j] + pull.lo) / norm_[j];
    // Terms at the edge of negligible could push each other out for ever.
    const bool flickers = entries[j] > kMostReturns && excess <= 2 * kNegligibleTerm * target_norm_;
    if (excess > noise && !flickers) ranked.emplace_back(-excess, j);
  }
  std::ranges::sort(ranked);
  std::vector<Index> columns;
  for (const auto& [excess, j] : ranked) columns.push_back(j);
  return columns;
}

// Without a ridge, equal columns could share a slope in any proportions. The first takes it all.
Index ActiveSet::first_equal(Index j) const {
  const View gram = system_.xx();
  for (Index i = 0; ridge_[j] == 0 && i < j; ++i) {
    const bool opposed = gram(i, j) < 0 && !model_.positive;
    if (std::abs(gram(i, j)) < (1 - kLeastFloat64Pivot) * gram(j, j)) continue;
    if (norm_[i] == 0 || threshold_[i] != threshold_[j]) continue;
    const Extended product = opposed ? -gram.get(i, j) : gram.get(i, j);
    const Extended distance = gram.get(i, i) - product + (gram.get(j, j) - product);
    if (distance.hi <= square(kExtendedResolution) * gram(j, j)) return i;
  }
  return j;
}

// Minimises over the active columns, and leaves the gradient up to date.
void ActiveSet::minimise(Digits digits) {
  if (digits == Digits::float64 && factor_.digits() == Digits::float64) {
    descend();
    return find_gradient(digits);
  }
  for (int steps = 0;; ++steps) {
    const Matrix change = Matrix::copy_of(slopes_, Digits::extended);
    const Index before = factor_.size();
    if (descend() <= kSettledStep * size_of_terms() && factor_.size() == before) {
      for (const Index j : active_) change.set(j, 0, slopes_.get(j) - change.get(j));
      const Matrix correction = Matrix::zeros(system_.features, 1, Digits::float64);
      subtract_product(correction, change);
      return kernels().add(gradient_, correction);
    }
    find_gradient(Digits::extended);
    if (steps < kMostSteps) continue;
    if (factor_.digits() == Digits::extended) return;
    refactor(Digits::extended);
    steps = 0;
  }
}

// Moves to the minimum over the active columns, dropping each whose slope reaches zero on the way.
// Returns the size of the largest term's change in the last stretch.
double ActiveSet::descend() {
  Matrix pull(system_.features, 1, Digits::extended);
  for (const Index j : active_) {
    pull.set(j, 0, gradient_.get(j) - extended(sign_[j] * threshold_[j]));
  }
  for (;;) {
    workers_.checkpoint();
    const Index a = factor_.size();
    const Matrix step(a, 1, factor_.digits());
    for (Index i = 0; i < a; ++i) step.set(i, 0, pull.get(active_[i]));
    factor_.solve(step);

    // The share of the step after which a slope is zero, or more than 1 if it keeps its sign.
    std::vector<double> reach(a, 2.0);
    double share = 1, largest = 0;
    for (Index i = 0; i < a; ++i) {
      const Index j = active_[i];
      const double end = sign_[j] * (slopes_.get(j) + step.get(i)).hi;
      largest = std::max(largest, std::abs(step(i)) * norm_[j]);
      if (end * norm_[j] > kNegligibleTerm * target_norm_) continue;
      reach[i] = end < 0 ? std::min(1.0, std::abs(slopes_(j) / step(i))) : 1;
      share = std::min(share, reach[i]);
    }
    for (Index i = 0; share > 0 && i < a; ++i) {
      const Index j = active_[i];
      slopes_.set(j, 0, slopes_.get(j) + (share < 1 ? extended(share) * step.get(i) : step.get(i)));
      pull.set(j, 0, share < 1 ? pull.get(j) * exact_sum(1.0, -share) : Extended{});
    }
    for (Index i = a - 1; i >= 0; --i) {
      if (reach[i] > share) continue;
      // What is left of its slope is tiny, but the others must make up for it.
      const Index j = active_[i];
      const double rest = slopes_(j);
      remove(i);
      for (const Index other : active_) {
        pull.set(other, 0, pull.get(other) + extended(rest * system_.xx()(other, j)));
      }
    }
    if (factor_.size() == a) return largest;
  }
}

void ActiveSet::find_gradient(Digits digits) {
  copy(gradient_, system_.xy().column_range(target_, 1));
  subtract_product(in_digits(gradient_, digits), slopes_);
}

// from -= (XᵀX + ridge)·vector, for a vector that is mostly zeros or mostly not.
void ActiveSet::subtract_product(const View& from, const View& vector) const {
  for (Index j = 0, end; j < vector.rows; j = end + 1) {
    for (end = j; end < vector.rows && vector(end) != 0; ++end) {
      if (ridge_[end] > 0)
        from.set(end, 0, from.get(end) - extended(ridge_[end]) * vector.get(end));
    }
    if (end == j) continue;
    multiply(from, Update::subtract, system_.xx().column_range(j, end - j),
             vector.row_range(j, end - j));
  }
}

double ActiveSet::size_of_terms() const {
  double size = target_norm_;
  for (const Index j : active_) size += std::abs(slopes_(j)) * norm_[j];
  return size;
}

// The columns have their signs already. One that cannot enter loses its sign and its slope.
void ActiveSet::admit(std::span<const Index> columns, bool may_trade) {
  while (!columns.empty()) {
    const Index room = std::min<Index>(std::ssize(columns), most_rank_ - factor_.size());
    const Index taken = room > 0 ? extend(columns.first(room), clear_pivot_) : 0;
    columns = columns.subspan(taken);
    if (columns.empty()) return;
    const Index j = columns[0];
    columns = columns.subspan(1);
    // A trade lowers the objective only from the minimum, and then the others may not be wanted.
    if (may_trade) {
      for (const Index other : columns) sign_[other] = 0;
      columns = {};
      if (taken > 0) return void(sign_[j] = 0);
    }
    admit_doubtful(j, may_trade);
  }
}

Index ActiveSet::extend(std::span<const Index> columns, double least_pivot) {
  const Index a = factor_.size(), count = std::ssize(columns);
  const View rows = factor_.next_rows(count), gram = system_.xx();
  active_.insert(active_.end(), columns.begin(), columns.end());
  constexpr Index kTogether = 8;
  for (Index first = 0; first < count; first += kTogether) {
    const Index end = std::min(count, first + kTogether);
    for (Index c = 0; c < a + end; ++c) {
      for (Index i = first; i < end; ++i) {
        rows(i, c) = gram(active_[c], columns[i]);
        if (rows.lo) rows.set(i, c, gram.get(active_[c], columns[i]));
      }
    }
  }
  for (Index i = 0; i < count; ++i) {
    rows.set(i, a + i, rows.get(i, a + i) + extended(ridge_[columns[i]]));
  }
  const Index taken = factor_.extend(count, least_pivot);
  active_.resize(a + taken);
  return taken;
}

// Applies the rank rule to a column that the active ones may explain.
void ActiveSet::admit_doubtful(Index j, bool may_trade) {
  extend({&j, 1}, std::numeric_limits<double>::infinity());
  const Matrix c = factor_.refused_combination();
  double tolerance = tolerance_[j], cancelled = square(norm_[j]);
  for (Index i = 0; i < c.rows; ++i) {
    tolerance += std::abs(c(i)) * tolerance_[active_[i]];
    cancelled += square(c(i) * norm_[active_[i]]);
  }
  const bool full = factor_.size() >= most_rank_;
  const double pivot = factor_.refused_pivot();
  if (!full && factor_.digits() == Digits::float64 && pivot < kLeastFloat64Pivot * cancelled) {
    refactor(Digits::extended);
    return admit_doubtful(j, may_trade);
  }
  if (!full && pivot > square(tolerance)) {
    factor_.take_refused();
    return active_.push_back(j);
  }
  if (may_trade && trade(j, c)) {
    admit_doubtful(j, false);
  } else {
    sign_[j] = 0;
    if (slopes_(j) == 0) return;
    slopes_.set(j, 0, {});
  }
  find_gradient(Digits::extended);
}

// Column j is X·c, so moving slope from the active columns to it leaves the fit alone. If that
// lowers the penalty, moves until one of them reaches zero, and drops that one.
bool ActiveSet::trade(Index j, const View& c) {
  double gain = -threshold_[j], traded = threshold_[j];
  double amount = std::numeric_limits<double>::infinity();
  Index leaver = -1;
  for (Index i = 0; i < c.rows; ++i) {
    const Index other = active_[i];
    const double relief = sign_[j] * sign_[other] * c(i);
    gain += relief * threshold_[other];
    traded += std::abs(relief) * threshold_[other];
    if (relief <= 0 || std::abs(slopes_(other)) >= amount * relief) continue;
    amount = std::abs(slopes_(other)) / relief;
    leaver = i;
  }
  if (leaver < 0 || !(gain > kLeastTradeGain * traded)) return false;
  const Extended slope = slopes_.get(active_[leaver]) / c.get(leaver);
  for (Index i = 0; i < c.rows; ++i) {
    slopes_.set(active_[i], 0, slopes_.get(active_[i]) - slope * c.get(i));
  }
  slopes_.set(j, 0, slope);
  remove(leaver);
  return true;
}

void ActiveSet::refactor(Digits digits) {
  if (digits == factor_.digits()) {
    factor_.clear();
  } else {
    factor_ = UpdatableFactor(digits);
  }
  const std::vector<Index> columns = std::exchange(active_, {});
  admit(columns, false);
  find_gradient(digits);
}

void ActiveSet::remove(Index place) {
  sign_[active_[place]] = 0;
  slopes_.set(active_[place], 0, {});
  active_.erase(active_.begin() + place);
  factor_.remove(place);
}

}  // namespace fast_ols
