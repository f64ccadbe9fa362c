// The only module that starts threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "kernels/view.hpp"

namespace fast_ols {

// One call's right to use threads, and its way of being interrupted.
class Workers {
 public:
  // `threads` is 0 for the default. `poll` runs now and then on the calling thread, and stops the
  // call by throwing.
  explicit Workers(int threads, void (*poll)() = nullptr) : threads_(threads), poll_(poll) {}
  Workers(const Workers&) = delete;

  // Runs body(task, slot) for every task. Tasks that run at once have different slots, which are
  // below `slots(tasks)`. A call from inside a task runs on that task's thread. If tasks throw,
  // the rest are abandoned and the first exception is rethrown.
  template <class Body>
  void for_each(Index tasks, const Body& body) {
    if (tasks == 1) return body(0, 0);
    run(tasks, std::cref(body));
  }

  // Runs body(begin, count) over [0, total) in pieces of `step`.
  template <class Body>
  void for_ranges(Index total, Index step, const Body& body) {
    for_each((total + step - 1) / step,
             [&](Index task, int) { body(task * step, std::min(step, total - task * step)); });
  }

  int slots(Index tasks);

  // For long serial loops. Throws if the call has been interrupted.
  void checkpoint();

 private:
  void run(Index tasks, const std::function<void(Index, int)>& body);

  int threads_;
  void (*poll_)();
  std::thread::id caller_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point next_poll_{};
  std::atomic<bool> stopping_ = false;
  bool inside_ = false;
};

// Scratch memory for each slot, made when the slot first needs it.
template <class T>
class PerSlot {
 public:
  PerSlot(Workers& workers, Index tasks) : items_(workers.slots(tasks)) {}

  template <class... Arguments>
  T& get(int slot, Arguments&&... arguments) {
    std::optional<T>& item = items_[slot].value;
    return item ? *item : item.emplace(std::forward<Arguments>(arguments)...);
  }

 private:
  struct Padded {
    std::optional<T> value;
    char own_cache_line[kCacheLine];
  };
  std::vector<Padded> items_;
};

// Adds up make(task, slot) along a binary tree that depends on the number of tasks alone, so the
// bits do not depend on the threads. Whoever finishes the second child of a node does its sum.
template <class Make, class Add>
auto reduce(Workers& workers, Index tasks, const Make& make, const Add& add) {
  using T = decltype(make(Index{}, 0));
  if (tasks == 1) return make(0, 0);
  std::mutex mutex;
  std::map<std::pair<int, Index>, T> waiting;
  std::optional<T> total;
  workers.for_each(tasks, [&](Index node, int slot) {
    T value = make(node, slot);
    for (int level = 0; (tasks - 1) >> level; ++level, node >>= 1) {
      if ((node ^ 1) << level >= tasks) continue;
      std::unique_lock lock(mutex);
      auto sibling = waiting.extract({level, node ^ 1});
      if (!sibling) {
        waiting.emplace(std::pair{level, node}, std::move(value));
        return;
      }
      lock.unlock();
      if (node & 1) std::swap(value, sibling.mapped());
      add(value, sibling.mapped());
    }
    total = std::move(value);
  });
  return std::move(*total);
}

}  // namespace fast_ols
