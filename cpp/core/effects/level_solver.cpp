#include "core/effects/level_solver.hpp"

#include <array>

#include "core/effects/tolerances.hpp"

namespace fast_ols {
namespace {

// A stronger preconditioner costs about this many steps, so one that needs more gives way to it.
constexpr double kAffordableSteps = 120;
// The rate of convergence is taken over this many.
constexpr int kStepsPerLook = 4;
// The strongest has needed a few hundred at most.
constexpr int kMostSteps = 10'000;

template <class L>
L dot(const std::vector<L>& a, const std::vector<L>& b, Index size) {
  L sum{};
  for (Index i = 0; i < size; ++i) sum += a[i] * b[i];
  return sum;
}

// One column's course. The squared error is at most `residual` over the least eigenvalue. The trace
// of the inverse of Lanczos's matrix bounds the inverse of its least one, and has a recurrence.
struct Course {
  double residual = 0, least_residual = 0;  // squared, in the preconditioner's norm
  double trace = 1, direction = 1;
  double at_last_look = 0;
  bool stalled = false;

  double squared_error() const { return residual * trace; }
  bool has_reached(double target) const { return squared_error() <= square(target); }

  void advance(double step, double next_residual) {
    trace += step * direction;
    direction = 1 + next_residual / residual * direction;
    residual = next_residual;
    least_residual = std::min(least_residual, residual);
    stalled = least_residual < kStalledSquare && residual > kStalledGrowth * least_residual;
  }

  double steps_left(double target) {
    const double gain = std::log(std::exchange(at_last_look, least_residual) / least_residual);
    return kStepsPerLook * std::log(least_residual * trace / square(target)) / std::max(gain, 1e-9);
  }
};

}  // namespace

template <class L>
class LevelSolver::Block {
 public:
  static constexpr int kWidth = 2 * L::kPairs;

  Block(const LevelSolver& solver, const LevelTable& sums, Index block,
        const std::vector<double>& sizes)
      : solver_(solver), sums_(sums), block_(block), x_(solver.system_.unknowns()) {
    for (int j = 0; j < kWidth; ++j) {
      const Index column = block * kWidth + j;
      const double size = column < sums.columns() ? sizes[column] : 0;
      size_.set(j, size);
      scale_.set(j, size >= std::numeric_limits<double>::min() ? 1 / size : 0);
    }
  }

  // For the first column, if its sums are zero.
  void start_at_random(double size) {
    const Matrix start = random_start(std::ssize(x_), 1);
    for (Index i = 0; i < start.rows; ++i) x_[i].set(0, size * start(i));
    side_.resize(x_.size());
  }

  // Goes on from the last solution. Returns whether it has converged.
  bool iterate(Workers& workers) {
    const ReducedSystem& system = solver_.system_;
    const Index size = system.unknowns();
    if (converged_ || size == 0) return true;
    std::vector<L> image(size + 1), work, shares;
    if (side_.empty()) {
      side_ = system.right_side(sums_, block_, scale_);
    } else {
      system.multiply(x_, image, shares, workers);
    }
    std::vector<L> residual(size + 1), direction(size + 1);
    for (Index i = 0; i < size; ++i) residual[i] = side_[i] - image[i];
    solver_.precondition(residual, direction, work);
    const L first = dot(residual, direction, size);
    for (int j = 0; j < kWidth; ++j) {
      courses_[j] = {.residual = first[j], .least_residual = first[j], .at_last_look = first[j]};
    }

    const double target = std::max(kLevelSolveTolerance, solver_.rounding_);
    const auto is_active = [&](const Course& c) { return !c.stalled && !c.has_reached(target); };
    for (int steps = 1; std::any_of(courses_.begin(), courses_.end(), is_active); ++steps) {
      workers.checkpoint();
      system.multiply(direction, image, shares, workers);
      const L curvature = dot(direction, image, size);
      L step{}, kept{};
      for (int j = 0; j < kWidth; ++j) {
        if (!is_active(courses_[j])) continue;
        courses_[j].stalled = !(curvature[j] > 0);
        if (!courses_[j].stalled) step.set(j, courses_[j].residual / curvature[j]);
      }
      for (Index i = 0; i < size; ++i) {
        x_[i] += direction[i] * step;
        residual[i] -= image[i] * step;
      }
      solver_.precondition(residual, image, work);
      const L next = dot(residual, image, size);
      for (int j = 0; j < kWidth; ++j) {
        if (step[j] == 0) continue;
        kept.set(j, next[j] / courses_[j].residual);
        courses_[j].advance(step[j], next[j]);
      }
      for (Index i = 0; i < size; ++i) direction[i] = image[i] + direction[i] * kept;
      if (steps % kStepsPerLook == 0 && should_give_up(steps, target)) return false;
    }
    return converged_ = std::none_of(courses_.begin(), courses_.end(),
                                     [](const Course& c) { return c.stalled; });
  }

  void finish(std::vector<Outcome>& outcomes) {
    const ReducedSystem& system = solver_.system_;
    const Index size = system.unknowns();
    L explained = dot(x_, side_, size), magnitude{};
    const std::vector<double>& weights = solver_.graph_.level_weights(system.eliminated());
    const L* of_groups = sums_.lanes<L>(block_, system.eliminated());
    for (std::size_t group = 0; group < weights.size(); ++group) {
      const L sum = of_groups[group] * scale_;
      if (weights[group] > 0) explained += sum * (sum * (1 / weights[group]));
    }
    for (Index i = 0; i < size; ++i) {
      magnitude += x_[i] * (x_[i] * solver_.weight_of(i));
      x_[i] = x_[i] * size_;
    }
    system.write_effects(x_, sums_, block_);
    for (int j = 0; j < kWidth && block_ * kWidth + j < sums_.columns(); ++j) {
      const Course& course = courses_[j];
      // One slow direction among all those of the unknowns takes its share of the rounding.
      const double slowness = std::sqrt(1 + course.trace / static_cast<double>(size + 1));
      outcomes[block_ * kWidth + j] = {std::sqrt(std::max(0.0, explained[j])),
                                       std::sqrt(std::abs(course.squared_error())) +
                                           solver_.rounding_ * slowness +
                                           kStoredDoubleUnit * (1 + std::sqrt(magnitude[j]))};
    }
  }

 private:
  bool should_give_up(int steps, double target) {
    if (!solver_.can_strengthen()) return steps >= kMostSteps;
    bool slow = false;
    for (Course& course : courses_) {
      if (course.stalled || course.has_reached(target)) continue;
      // A column that is nearly done may pause while it finds a slow direction.
      const double patience =
          course.least_residual < target ? 4 * kAffordableSteps : kAffordableSteps;
      slow |= course.steps_left(target) > patience;
    }
    // A small system is done in about as many steps as it has unknowns.
    const bool small = 4 * solver_.system_.unknowns() < kAffordableSteps;
    return (slow && !small && steps > kStepsPerLook) || steps > kAffordableSteps;
  }

  const LevelSolver& solver_;
  const LevelTable& sums_;
  Index block_;
  L size_{}, scale_{};
  std::vector<L> x_, side_;
  std::array<Course, kWidth> courses_{};
  bool converged_ = false;
};

LevelSolver::LevelSolver(const LevelGraph& graph, Workers& workers)
    : graph_(graph), system_(graph, workers), inverse_diagonal_(system_.diagonal()) {
  for (double& entry : inverse_diagonal_) entry = entry > 0 ? 1 / entry : 0;
  measure_rounding();
}

double LevelSolver::weight_of(Index unknown) const {
  const ReducedSystem::Level level = system_.level(unknown);
  return graph_.level_weights(level.factor)[level.code];
}

bool LevelSolver::can_strengthen() const {
  if (stage_ == Stage::diagonal) return true;
  if (stage_ == Stage::single_factors && graph_.factors().count() > 2) return true;
  const auto left_a_core = [](const PairTerm& pair) { return pair.factor.left_a_core(); };
  return single_factors_->left_a_core() || std::any_of(pairs_.begin(), pairs_.end(), left_a_core);
}

template <class L>
void LevelSolver::precondition(const std::vector<L>& residual, std::vector<L>& out,
                               std::vector<L>& scratch) const {
  const Index size = system_.unknowns();
  if (stage_ == Stage::diagonal) {
    for (Index i = 0; i < size; ++i) out[i] = residual[i] * inverse_diagonal_[i];
    return;
  }
  out = residual;
  single_factors_->solve(out.data());
  for (const PairTerm& pair : pairs_) {
    scratch.resize(size + 1);
    for (Index i = 0; i < size; ++i) scratch[i] = residual[i] * pair.signs[i];
    pair.factor.solve(scratch.data());
    for (Index i = 0; i < size; ++i) out[i] += scratch[i] * pair.signs[i];
  }
}

void LevelSolver::strengthen(Workers& workers) {
  stage_ = stage_ == Stage::diagonal                                         ? Stage::single_factors
           : stage_ == Stage::single_factors && graph_.factors().count() > 2 ? Stage::pairs
                                                                             : Stage::thorough;
  const bool thorough = stage_ == Stage::thorough;
  if (!single_factors_ || (thorough && single_factors_->left_a_core())) {
    single_factors_.emplace(system_.single_factors(), thorough, workers);
  }
  if (stage_ == Stage::single_factors) return measure_rounding();
  pairs_.clear();
  for (const Components& pair : graph_.components()) {
    if (pair.first == system_.eliminated() || pair.second == system_.eliminated()) continue;
    std::vector<double> signs(system_.unknowns());
    for (Index i = 0; i < system_.unknowns(); ++i) {
      const Index factor = system_.level(i).factor;
      signs[i] = (factor == pair.first) - (factor == pair.second);
    }
    pairs_.push_back(
        {std::move(signs), {system_.pair_of_factors(pair.first, pair.second), thorough, workers}});
  }
  measure_rounding();
}

// A level's sum is off by a roundoff of its weight, times the root of its rows. The preconditioner
// shows what such errors, with random signs, do to the effects.
void LevelSolver::measure_rounding() {
  const Index size = system_.unknowns();
  const double total = graph_.total_weight();
  const double rows_per_weight = static_cast<double>(graph_.rows()) / total;
  const Matrix signs = random_start(size, 2);
  std::vector<Lanes<2>> errors(size + 1), response(size + 1), scratch;
  for (Index i = 0; i < size; ++i) {
    const double weight = weight_of(i), error = weight * std::sqrt(1 + weight * rows_per_weight);
    for (int j = 0; j < 2; ++j) errors[i].set(j, error * signs(i, j));
  }
  precondition(errors, response, scratch);
  const Lanes<2> squares = dot(errors, response, size);
  double sum = squares[0] + squares[1];
  for (double weight : graph_.level_weights(system_.eliminated())) {
    sum += weight * (1 + weight * rows_per_weight);
  }
  rounding_ = kRoundoff * std::sqrt(sum / total);
}

template <class L>
void LevelSolver::converge(std::vector<Block<L>>& blocks, Workers& workers) {
  const Index count = std::ssize(blocks);
  // Threads take whole blocks if there are enough, and else share each product.
  const bool apart = workers.slots(count + 1) <= count;
  while (true) {
    std::atomic<bool> converged = true;
    const auto iterate = [&](Index block, int) {
      if (!blocks[block].iterate(workers)) converged = false;
    };
    if (apart) workers.for_each(count, iterate);
    for (Index block = 0; !apart && block < count; ++block) iterate(block, 0);
    if (converged || !can_strengthen()) break;
    strengthen(workers);
  }
}

std::vector<LevelSolver::Outcome> LevelSolver::solve(const LevelTable& sums,
                                                     const std::vector<double>& sizes,
                                                     Workers& workers) {
  std::vector<Outcome> outcomes(sums.columns());
  with_lanes(sums.width(), [&]<class L>(L) {
    std::vector<Block<L>> blocks;
    for (Index block = 0; block < sums.blocks(); ++block)
      blocks.emplace_back(*this, sums, block, sizes);
    converge(blocks, workers);
    workers.for_each(sums.blocks(), [&](Index block, int) { blocks[block].finish(outcomes); });
  });
  return outcomes;
}

// With sums of zero, the solve takes from its start all that the rows determine.
LevelTable LevelSolver::null_effects(Workers& workers) {
  const LevelTable effects(graph_.factors().sizes(), 1, Digits::float64, workers);
  std::vector<Block<Lanes<2>>> blocks;
  blocks.emplace_back(*this, effects, 0, std::vector<double>(2, 1));
  blocks[0].start_at_random(1 / std::sqrt(graph_.total_weight()));
  converge(blocks, workers);
  std::vector<Outcome> outcome(1);
  blocks[0].finish(outcome);
  return effects;
}

}  // namespace fast_ols
