#include "core/many/rolling.hpp"

#include "core/many/fit_queue.hpp"
#include "core/many/whole_windows.hpp"
#include "core/sums/panel_products.hpp"

namespace fast_ols {
namespace {

// Running sums exist for this many rows at a time, so memory does not follow the window's length.
constexpr Index kChunk = 64;

// The packed sums of the windows of a run, in their order.
class RunSums {
 public:
  // Each row's weight is multiplied by its decay, or by the square of that if `twice`.
  RunSums(const Table& table, const Windows& windows, const Plan& plan, Digits digits, bool twice,
          Workers& workers)
      : windows_(windows),
        workers_(workers),
        twice_(twice),
        packed_{table.features(), table.targets()},
        sums_(table, plan, {0, table.targets()}, false, kMaxPanelRows),
        panel_(table, plan.scaling, {0, table.targets()}, kChunk, digits, plan.missing),
        total_(sums_.zeros(Digits::extended)),
        before_(Matrix::zeros(kChunk + kRowMultiple, packed_.size(), digits)),
        after_(Matrix::zeros(kChunk + kRowMultiple, packed_.size(), digits)) {}

  // The plan's centre must be that of the run.
  void start(const Run& run) {
    run_ = run;
    sum_behind_chunks();
    fill_zero(total_);
    back_ = back_end_ = chunk_ = 0;
    front_ = front_end_ = run.split();
  }

  // Writes the sums of the next windows, as many as one step gives, and returns their number.
  Index next(std::span<const Window> windows, const View& out) {
    const Window& first = windows.front();
    if (first.first >= back_end_) {
      back_ = first.first;
      back_end_ = back_ + kChunk;
      scan(back_, std::min(back_end_, run_.split()), behind(chunk_++), before_, true);
    }
    if (first.last >= front_end_) {
      add(front_end_, first.last);
      front_ = first.last;
      front_end_ = std::min(front_ + kChunk, run_.windows.back().last + 1);
      scan(front_, front_end_, total_, after_, false);
    }
    Index firsts[FitQueue::kSlots], lasts[FitQueue::kSlots], count = 0;
    for (const Window& window : windows) {
      if (count == out.rows || window.first >= back_end_ || window.last >= front_end_) break;
      firsts[count] = window.first - back_;
      lasts[count++] = window.last - front_;
    }
    kernels().add_rows(out.row_range(0, count), before_, firsts, after_, lasts);
    return count;
  }

 private:
  // The windows' starts fall into chunks. Sums the rows from the end of each chunk to the split.
  void sum_behind_chunks() {
    chunk_ends_.clear();
    for (const Window& window : run_.windows) {
      if (chunk_ends_.empty() || window.first >= chunk_ends_.back()) {
        chunk_ends_.push_back(window.first + kChunk);
      }
    }
    const Index chunks = std::ssize(chunk_ends_);
    if (behind_.columns < chunks * total_.columns) {
      behind_ = Matrix(total_.rows, chunks * total_.columns, Digits::extended);
    }
    fill_zero(total_);
    for (Index chunk = chunks - 1, end = run_.split(); chunk >= 0; --chunk) {
      add(chunk_ends_[chunk], end);
      end = std::min(end, chunk_ends_[chunk]);
      copy(behind(chunk), total_);
    }
  }

  View behind(Index chunk) const {
    return behind_.column_range(chunk * total_.columns, total_.columns);
  }

  Adjustments decay_of(Rows rows) {
    if (!windows_.decays()) return {};
    for (Index i = 0; i < rows.count; ++i) {
      const double decay = windows_.decay(rows.begin + i, run_.split());
      decay_[i] = twice_ ? decay * decay : decay;
    }
    return {.decay = decay_};
  }

  void add(Index begin, Index end) {
    for (Index at = begin; at < end; at += kMaxPanelRows) {
      if (at > begin) workers_.checkpoint();
      const Rows rows = windows_.rows(at, std::min(end, at + kMaxPanelRows));
      sums_.add(rows, total_, decay_of(rows), windows_.rows(rows.begin + rows.count, end));
    }
    sums_.flush(total_);
  }

  void scan(Index begin, Index end, const View& total, const View& out, bool backward) {
    const Rows rows = windows_.rows(begin, end);
    panel_.read(rows, decay_of(rows));
    kernels().running_sums({packed_, panel_.values(), total, out, backward});
  }

  const Windows& windows_;
  Workers& workers_;
  bool twice_;
  PackedSums packed_;
  PanelSums sums_;
  Panel panel_;
  Matrix total_, behind_, before_, after_;
  Run run_{};
  // The running sums cover the positions from `back_` to `back_end_`, and `front_` to `front_end_`.
  Index back_ = 0, back_end_ = 0, front_ = 0, front_end_ = 0, chunk_ = 0;
  std::vector<Index> chunk_ends_;
  double decay_[kMaxPanelRows];
};

// Sums windows in one precision, and solves them in lanes.
class WindowLanes {
 public:
  WindowLanes(const FitSet& fits, const Windows& windows, Digits digits, Workers& workers)
      : table_(fits.table),
        windows_(windows),
        plan_{Scaling(table_.columns()), precision_of(digits), windows.missing()},
        sums_(table_, windows, plan_, digits, false, workers),
        queue_(fits, digits, workers) {
    if (windows.decays()) twice_decayed_.emplace(table_, windows, plan_, digits, true, workers);
  }

  // Returns the doubtful ones.
  std::vector<Window> fit(std::span<const Window> all, KnownRelations relations = {}) {
    queue_.start(relations);
    for (Index done = 0; done < std::ssize(all);) {
      const Run run = windows_.first_run(all.subspan(done));
      fit_run(run, done);
      done += std::ssize(run.windows);
    }
    std::vector<Window> doubtful;
    for (Index id : queue_.finish()) doubtful.push_back(all[id]);
    return doubtful;
  }

 private:
  void fit_run(const Run& run, Index first_id) {
    table_.read(windows_.rows(run.pivot, run.pivot + 1), 0,
                {plan_.scaling.centre.data(), nullptr, 1, table_.columns(), 1});
    sums_.start(run);
    if (twice_decayed_) twice_decayed_->start(run);
    for (Index i = 0; i < std::ssize(run.windows);) {
      const std::span<const Window> rest = run.windows.subspan(i);
      const Index count = sums_.next(rest, queue_.vacant_sums(queue_.room()));
      if (twice_decayed_) twice_decayed_->next(rest, queue_.vacant_twice_decayed(count));
      queue_.set_centres(plan_.scaling.centre.data(), count);
      for (const Window& window : rest.first(count)) {
        queue_.push(first_id + i++, windows_.pending(window, run));
      }
    }
  }

  const Table& table_;
  const Windows& windows_;
  Plan plan_;
  RunSums sums_;
  std::optional<RunSums> twice_decayed_;
  FitQueue queue_;
};

Rows rows_covered(const Windows& windows, const std::vector<Window>& some) {
  return windows.rows(std::ranges::min(some, {}, &Window::first).first, some.back().last + 1);
}

}  // namespace

void fit_rolling(const FitSet& fits, Partition partition, const WindowRule& rule,
                 Workers& workers) {
  partition.arrange(workers);
  const Windows windows(fits, partition, rule, workers);
  // A dependence may change along the rows, so each long region is searched for its own.
  constexpr Index kSamplesInRegion = 128;
  const Index n = fits.table.rows();
  const Index regions =
      std::max<Index>(1, n / (kSamplesInRegion * Relations::sample_size(fits.table.features())));
  const Index region_size = count_steps(n, regions);
  std::vector<Relations> in_region(regions);
  workers.for_ranges(n, region_size, [&](Index first, Index count) {
    in_region[first / region_size] =
        find_relations(fits, windows.rows_of_windows(first, first + count), count, workers);
  });
  const std::vector<Index> bounds = windows.task_bounds();
  const Index tasks = std::ssize(bounds) - 1;
  const bool in_lanes = suits_lanes(fits);
  PerSlot<WindowLanes> rounded(workers, tasks), exact(workers, tasks);
  workers.for_each(tasks, [&](Index turn, int slot) {
    const Index task = tasks - 1 - turn;  // An expanding window's last tasks are its longest.
    std::vector<Window> left = windows.list(bounds[task], bounds[task + 1]);
    if (in_lanes && !left.empty() && fits.reading.effort != Effort::extended) {
      const Relations& relations = in_region[left.back().last / region_size];
      std::vector<double> misfits;
      if (!relations.empty()) misfits = relations.misfits(rows_covered(windows, left), workers);
      left = rounded.get(slot, fits, windows, Digits::float64, workers)
                 .fit(left, relations.for_lanes(misfits));
    }
    if (in_lanes && !left.empty()) {
      left = exact.get(slot, fits, windows, Digits::extended, workers).fit(left);
    }
    for (std::span<const Window> rest = left; !rest.empty();) {
      const Run run = windows.first_run(rest);
      fit_whole_windows(fits, windows, run, workers);
      rest = rest.subspan(run.windows.size());
    }
  });
}

}  // namespace fast_ols
