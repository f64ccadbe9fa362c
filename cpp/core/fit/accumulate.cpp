#include "core/fit/accumulate.hpp"

#include <stdexcept>

#include "core/solve/judge.hpp"

namespace fast_ols {
namespace {

// Float32 products need a second pass, which pays from this many features per float64 lane on.
constexpr Index kMixedFeaturesPerLane = 20;
// From this many features on, a second pass over the targets costs less than an extended XᵀX.
constexpr Index kFewestRefinedFeatures = 64;
// Both hold only while the targets are this many times fewer than the features.
constexpr Index kFeaturesPerTarget = 16;
// Each repeat gains the pass's full precision in the centre or the guess, so more cannot help.
constexpr int kMostRepeats = 3;

Solution without_rows(const Tally& tally) {
  Solution nothing;
  nothing.tally = tally;
  return nothing;
}

class Accumulation {
 public:
  Accumulation(const Table& table, Rows rows, const Reading& reading, const Model& model,
               bool single_model, Workers& workers)
      : table_(table),
        rows_(rows),
        model_(model),
        workers_(workers),
        may_repeat_targets_(single_model &&
                            kFeaturesPerTarget * table.targets() <= table.features()) {
    plan_.scaling = Scaling(table.columns());
    plan_.missing = reading.missing;
    plan_.precision = first_precision(reading.effort);
    centre_on_sample(plan_.scaling, table, rows, plan_.missing, digits_of(plan_.precision));
    if (plan_.precision == Precision::float32) centre_on_mean_of_sample();
    if (plan_.precision != Precision::extended) try_on_sample();
    do {
      workers_.checkpoint();
    } while (!attempt());
  }

  Moments moments() && { return std::move(moments_); }

  Solution solution() && {
    if (moments_.tally.rows == 0) return without_rows(moments_.tally);
    if (!solver_) solver_.emplace(moments_, model_, workers_);
    if (exposure_.features == Precision::extended &&
        !extended_rss_is_sound(*solver_, exposure_.squares, square(kRoundoff))) {
      sum_residuals();
    }
    return std::move(*solver_).finish(noise_of(exposure_.features, table_.features()), workers_);
  }

 private:
  Precision first_precision(Effort effort) const {
    const Index p = table_.features();
    const bool small = rows_.count * table_.columns() <= kAlwaysExtendedCells;
    if (effort == Effort::extended || small || rows_.count <= p) return Precision::extended;
    const bool pays = p >= kMixedFeaturesPerLane * kernels().lanes && rows_.count >= 4 * p;
    if (!may_repeat_targets_ || !pays) return Precision::float64;
    bool narrow = true;
    for (Index j = 0; j < p; ++j) narrow &= table_.stored_unit(j) > kStoredDoubleUnit;
    return narrow || effort == Effort::mixed ? Precision::float32 : Precision::float64;
  }

  // Sums about a rough centre have a larger `error_growth`, which float32 cannot afford.
  void centre_on_mean_of_sample() {
    constexpr Index kRows = 64;
    Index order[kRows];
    for (Index i = 0; i < kRows; ++i) order[i] = rows_[(2 * i + 1) * rows_.count / (2 * kRows)];
    const Plan plan{plan_.scaling, Precision::float64, plan_.missing, {}, true};
    const Matrix sums = cross_products(table_, {0, kRows, order}, plan, workers_).products;
    for (Index j = 0; j < table_.features(); ++j) {
      const double shift = sums(1 + j) / sums(0);
      if (std::isfinite(shift)) plan_.scaling.centre[j] += shift;
    }
  }

  // Fits a sample from all over the rows, for about 1% of the work, so that the first full pass is
  // usually the right one.
  void try_on_sample() {
    constexpr Index kShare = 128, kMostRows = 1 << 14, kRun = 32;
    const Index fewest = std::max<Index>(256, 4 * table_.features());
    if (rows_.count < kShare / 2 * fewest) return;
    const Index runs = std::max(fewest, std::min(rows_.count / kShare, kMostRows)) / kRun;
    std::vector<Index> order(runs * kRun);
    for (Index i = 0; i < std::ssize(order); ++i) {
      order[i] = rows_[(rows_.count - kRun) * (i / kRun) / (runs - 1) + i % kRun];
    }
    const Precision intended = std::exchange(plan_.precision, Precision::float64);
    const bool usable = sum({0, std::ssize(order), order.data()}) && moments_.tally.rows > 0;
    plan_.precision = exposure_.features = intended;
    if (!usable) return;
    if (is_off_centre())
      recentre();
    else if (!features_hold())
      raise_precision();
    else if (intended == Precision::float64)
      judge_and_revise_targets();
    if (plan_.precision == Precision::float64 && intended == Precision::float32) try_on_sample();
    if (std::exchange(plan_.targets_only, false)) plan_.precision = Precision::float64;
    repeats_ = 0;
  }

  // One pass. Returns true if its moments will do, and otherwise leaves a better plan.
  bool attempt() {
    const bool in_range = sum(rows_);
    if (!in_range || has_hidden_values()) {
      if (plan_.precision == Precision::float32) {
        plan_.precision = Precision::float64;
        return false;
      }
      if (scaled_) throw std::range_error("the weights span too wide a range for float64");
      rescale();
      return false;
    }
    if (moments_.tally.rows == 0) return true;
    if (!plan_.targets_only && repeats_ < kMostRepeats && is_off_centre()) {
      ++repeats_;
      recentre();
      return false;
    }
    if (exposure_.features == Precision::extended) return true;
    if (features_hold()) return judge_and_revise_targets();
    raise_precision();
    return false;
  }

  // Returns whether the sums stayed within range. NaN and infinity show here at no cost.
  bool sum(Rows rows) {
    known_.reset();
    if (plan_.targets_only) known_ = solver_->factorisation();
    solver_.reset();
    if (!plan_.targets_only) moments_ = {};
    Sums sums = cross_products(table_, rows, plan_, workers_);
    const Index p = table_.features(), first_target = plan_.targets_only ? 1 : 1 + p;
    exposure_.squares.resize(table_.columns());
    exposure_.targets = plan_.precision;
    for (Index t = 0; t < table_.targets(); ++t) {
      exposure_.squares[p + t] = sums.products(1 + p, first_target + t);
    }
    if (!plan_.targets_only) {
      exposure_.features = plan_.precision;
      for (Index j = 0; j < p; ++j) exposure_.squares[j] = sums.products(1 + j, 1 + j);
      if (plan_.precision != Precision::extended)
        exposure_.growth = error_growth(sums.products.block(0, 0, 1 + p, 1 + p));
    }
    moments_ = to_moments(std::move(sums), table_, plan_, &moments_, workers_);

    const bool single = plan_.precision == Precision::float32;
    const auto in_range = [&](double value) {
      return single ? value >= kSmallestSingleSquare && value <= kLargestSingleSquare
                    : value >= kSmallestSquare && value <= kLargestSquare;
    };
    const double weight = moments_.weight().hi;
    if (!in_range(weight) && !(weight == 0 && moments_.tally.rows == 0)) return false;
    for (Index j = 0; j < table_.columns(); ++j) {
      const double total = exposure_.squares[j] + moments_.uncentred_square(j);
      // A sum of exactly zero is checked against the data, unless the centre rules out underflow.
      const bool zero = total == 0 && (moments_.scaling.centre[j] == 0 || weight == 0);
      if (!zero && !in_range(total)) return false;
      // In float32 that takes a centre of about 1, whose neighbours are too far to underflow.
      if (single && !in_range(exposure_.squares[j]) &&
          !(exposure_.squares[j] == 0 && std::abs(plan_.scaling.centre[j]) >= 0.5))
        return false;
    }
    return true;
  }

  // Whether a column that summed to zero holds values whose squares underflowed.
  bool has_hidden_values() const {
    if (scaled_ || moments_.tally.rows == 0) return false;
    std::vector<Index> blank;
    for (Index j = 0; j < table_.columns(); ++j) {
      if (exposure_.squares[j] == 0 && moments_.uncentred_square(j) == 0) blank.push_back(j);
    }
    if (blank.empty()) return false;
    const std::vector<double> largest = largest_values(table_, rows_, blank, 0, false, workers_);
    return std::any_of(largest.begin(), largest.end(), [](double v) { return v > 0 && v < 1; });
  }

  void rescale() {
    check_values(table_, rows_, plan_.missing, workers_);
    scale_to_unit(plan_.scaling, table_, rows_, plan_.missing, workers_);
    plan_.guess = {};
    plan_.targets_only = false;
    scaled_ = true;
  }

  // Takes rss from the residuals themselves, where nothing large is left to cancel.
  void sum_residuals() {
    const Moments& system = solver_->system();
    const Plan plan{system.scaling, Precision::extended, plan_.missing, solver_->coef(), true};
    const Matrix products = cross_products(table_, rows_, plan, workers_).products;
    for (Index t = 0; t < system.targets; ++t) {
      const Extended total = model_.intercept ? products.get(0, 1 + t) : Extended{};
      const Extended rss =
          products.get(1 + system.features, 1 + t) - total * total / system.weight();
      solver_->set_rss(t, std::max(0.0, rss.hi));
    }
  }

  bool is_off_centre() const {
    for (Index j = 0; j < table_.columns(); ++j) {
      if (j >= table_.features() && !plan_.guess.empty()) break;
      if (exposure_.squares[j] > kOffCentre * moments_.centred_square(j) &&
          exposure_.squares[j] > 0)
        return true;
    }
    return false;
  }

  void recentre() { plan_.scaling.centre = moments_.scaling.centre; }

  bool features_hold() {
    // Refining each of many targets beyond the digits of its sums would take most of the time.
    constexpr Index kManyTargets = 32;
    const bool rounded =
        table_.targets() >= kManyTargets && plan_.guess.empty() && model_.intercept;
    solver_.emplace(moments_, model_, workers_, rounded ? Digits::float64 : Digits::extended,
                    known_ ? &*known_ : nullptr);
    // A ridge that needed a scale of its own has left the exposure in another.
    if (solver_->system().scaling.exponent != moments_.scaling.exponent) return false;
    if (!plan_.targets_only) features_ = assess_features(*solver_, exposure_);
    return features_.grade == Grade::sound ||
           (features_.grade == Grade::refinable && may_repeat_targets_ &&
            table_.features() >= kFewestRefinedFeatures);
  }

  void raise_precision() {
    plan_.precision =
        exposure_.features == Precision::float32 ? Precision::float64 : Precision::extended;
    plan_.guess = {};
    plan_.targets_only = false;
    repeats_ = 0;
    if (plan_.precision != Precision::extended) return;
    // Shifting a value that is far from the centre rounds it, and carrying that error doubles the
    // work. A column that straddles zero loses only a few of its hundred bits by staying put.
    for (Index j = 0; j < table_.columns(); ++j) {
      const bool near_zero =
          2 * moments_.uncentred_square(j) <= kOffCentre * moments_.centred_square(j);
      if (near_zero) plan_.scaling.centre[j] = 0;
    }
  }

  bool judge_and_revise_targets() {
    const Verdict verdict = judge_targets(*solver_, exposure_, features_, plan_.guess);
    if (verdict == Verdict::sound) return true;
    if (verdict == Verdict::needs_extended || ++repeats_ > kMostRepeats) {
      raise_precision();
      return false;
    }
    recentre();
    plan_.guess = Matrix::copy_of(solver_->coef(), Digits::float64);
    plan_.precision = features_.grade == Grade::sound ? Precision::float64 : Precision::extended;
    plan_.targets_only = true;
    return false;
  }

  const Table& table_;
  Rows rows_;
  Model model_;
  Workers& workers_;
  bool may_repeat_targets_;
  Assessment features_;
  Plan plan_;
  bool scaled_ = false;
  int repeats_ = 0;
  Moments moments_;
  Exposure exposure_;
  std::optional<Solver> solver_;        // of `moments_`
  std::optional<Factorisation> known_;  // of the XᵀX that a pass over the targets left alone
};

}  // namespace

Moments accumulate(const Table& table, Rows rows, const Reading& reading, Workers& workers) {
  // Errors that are small against the centred XᵀX in every direction stay so when columns are left
  // out, or when a mean, a ridge or more rows are added.
  return Accumulation(table, rows, reading, Model{}, false, workers).moments();
}

Solution fit_moments(const Table& table, Rows rows, const Reading& reading, const Model& model,
                     Workers& workers) {
  return Accumulation(table, rows, reading, model, true, workers).solution();
}

Solution solve(const Moments& moments, const Model& model, Workers& workers) {
  if (moments.tally.rows == 0) return without_rows(moments.tally);
  // A combination that is exactly constant cannot have passed as float64.
  return Solver(moments, model, workers)
      .finish(noise_of(Precision::extended, moments.features), workers);
}

}  // namespace fast_ols
