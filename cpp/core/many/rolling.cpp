#include "core/many/rolling.hpp"

#include "core/many/fit_queue.hpp"
#include "core/many/whole_windows.hpp"
#include "core/sums/panel_products.hpp"

namespace fast_ols {
namespace {

// Running sums exist for this many rows at a time, so memory does not follow the window's length.
constexpr Index kChunk = 64;

// Sums windows in one precision, and solves them in lanes.
class WindowLanes {
 public:
  WindowLanes(const FitSet& fits, const Windows& windows, Digits digits, Workers& workers)
      : table_(fits.table),
        windows_(windows),
        workers_(workers),
        packed_{table_.features(), table_.targets()},
        plan_{Scaling(table_.columns()), precision_of(digits), windows.missing()},
        sums_(table_, plan_, {0, table_.targets()}, false, kMaxPanelRows),
        panel_(table_, plan_.scaling, {0, table_.targets()}, kChunk, digits, plan_.missing),
        total_(sums_.zeros(Digits::extended)),
        before_(Matrix::zeros(kChunk + kRowMultiple, packed_.size(), digits)),
        after_(Matrix::zeros(kChunk + kRowMultiple, packed_.size(), digits)),
        queue_(fits, digits, workers) {}

  // Returns the doubtful ones.
  std::vector<Window> fit(std::span<const Window> all) {
    queue_.start();
    for (Index done = 0; done < std::ssize(all); done += std::ssize(run_.windows)) {
      run_ = windows_.first_run(all.subspan(done));
      fit_run(done);
    }
    std::vector<Window> doubtful;
    for (Index id : queue_.finish()) doubtful.push_back(all[id]);
    return doubtful;
  }

 private:
  void fit_run(Index first_id) {
    const std::span<const Window> run = run_.windows;
    const Index split = run_.split(), end = run.back().last + 1;
    table_.read(windows_.rows(run_.pivot, run_.pivot + 1), 0,
                {plan_.scaling.centre.data(), nullptr, 1, table_.columns(), 1});
    sum_behind_chunks();
    fill_zero(total_);
    // The running sums cover the positions from `back` to `back_end`, and `front` to `front_end`.
    Index back = 0, back_end = 0, front = split, front_end = split, chunk = 0;
    for (Index i = 0; i < std::ssize(run);) {
      if (run[i].first >= back_end) {
        back = run[i].first;
        back_end = back + kChunk;
        scan(back, std::min(back_end, split), behind(chunk++), before_, true);
      }
      if (run[i].last >= front_end) {
        add(front_end, run[i].last);
        front = run[i].last;
        front_end = std::min(front + kChunk, end);
        scan(front, front_end, total_, after_, false);
      }
      Index firsts[FitQueue::kSlots], lasts[FitQueue::kSlots], count = 0;
      for (const Window& window : run.subspan(i)) {
        if (count == queue_.room() || window.first >= back_end || window.last >= front_end) break;
        firsts[count] = window.first - back;
        lasts[count++] = window.last - front;
      }
      kernels().add_rows(queue_.vacant_sums(count), before_, firsts, after_, lasts);
      queue_.set_centres(plan_.scaling.centre.data(), count);
      for (; count > 0; --count, ++i) queue_.push(first_id + i, windows_.pending(run[i], run_));
    }
  }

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
    for (Index i = 0; i < rows.count; ++i) decay_[i] = windows_.decay(rows.begin + i, run_.split());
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

  const Table& table_;
  const Windows& windows_;
  Workers& workers_;
  PackedSums packed_;
  Plan plan_;
  PanelSums sums_;
  Panel panel_;
  Matrix total_, behind_, before_, after_;
  FitQueue queue_;
  Run run_{};
  std::vector<Index> chunk_ends_;
  double decay_[kMaxPanelRows];
};

}  // namespace

void fit_rolling(const FitSet& fits, Partition partition, const WindowRule& rule,
                 Workers& workers) {
  partition.arrange(workers);
  const Windows windows(fits, partition, rule, workers);
  const std::vector<Index> bounds = windows.task_bounds();
  const Index tasks = std::ssize(bounds) - 1;
  const bool in_lanes = fits.table.features() <= kMostLaneFeatures;
  PerSlot<WindowLanes> rounded(workers, tasks), exact(workers, tasks);
  workers.for_each(tasks, [&](Index turn, int slot) {
    const Index task = tasks - 1 - turn;  // An expanding window's last tasks are its longest.
    std::vector<Window> left = windows.list(bounds[task], bounds[task + 1]);
    if (in_lanes && !left.empty() && fits.reading.effort != Effort::extended) {
      left = rounded.get(slot, fits, windows, Digits::float64, workers).fit(left);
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
