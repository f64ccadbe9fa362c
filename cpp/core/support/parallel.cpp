#include "core/support/parallel.hpp"

#ifndef _WIN32
#include <pthread.h>
#endif

#include <condition_variable>
#include <exception>
#include <system_error>

#include "core/support/thread_count.hpp"

namespace fast_ols {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Waking a sleeping thread takes as long as a small fit, so an idle one stays awake this long.
constexpr auto kSpin = 200us;
// Idle threads end, so that a program that has finished fitting is single-threaded again.
constexpr auto kLinger = 500ms;
constexpr auto kPollInterval = 25ms;

// Unwinds the other tasks of a call that has already failed.
struct Abandoned {};

template <class Condition>
bool spin_until(const Condition& done) {
  for (const auto end = Clock::now() + kSpin; !done(); std::this_thread::yield()) {
    if (Clock::now() > end) return false;
  }
  return true;
}

struct Job {
  std::function<void(int)> work;
  int wanted;
  int joined = 0;
  std::atomic<int> running = 0;
};

// Callers work on their own jobs, so none ever waits for a helper to become free.
class Pool {
 public:
  void offer(Job& job) {
    std::lock_guard lock(mutex_);
    open_.push_back(&job);
    vacancies_ += job.wanted;
    try {
      for (; idle_ < vacancies_; ++idle_) std::thread(&Pool::serve, this).detach();
    } catch (const std::exception&) {
      // The system has no more threads: those that exist will do the work.
    }
    offered_.notify_all();
  }

  void withdraw(Job& job) {
    std::lock_guard lock(mutex_);
    if (std::erase(open_, &job)) vacancies_ -= job.wanted - job.joined;
  }

  bool wait(Job& job) {
    const auto finished = [&] { return job.running == 0; };
    if (spin_until(finished)) return true;
    std::unique_lock lock(mutex_);
    return finished_.wait_for(lock, kPollInterval, finished);
  }

 private:
  void serve() {
    const auto has_work = [&] { return vacancies_ > 0; };
    for (;;) {
      spin_until(has_work);
      std::unique_lock lock(mutex_);
      const bool found = offered_.wait_for(lock, kLinger, has_work);
      --idle_;
      if (!found) return;
      Job& job = *open_.front();
      const int slot = ++job.joined;
      ++job.running;
      --vacancies_;
      if (job.joined == job.wanted) open_.erase(open_.begin());
      lock.unlock();
      job.work(slot);
      lock.lock();
      ++idle_;
      --job.running;
      finished_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable offered_, finished_;
  std::vector<Job*> open_;
  std::atomic<int> vacancies_ = 0;
  int idle_ = 0;
};

// Never destroyed: its threads may outlive main. A forked child has none of them, and may have
// inherited a held lock, so it starts a new pool.
Pool* pool = [] {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
#endif
  return new Pool;
}();

}  // namespace

int Workers::slots(Index tasks) {
  if (tasks <= 1 || inside_) return 1;
  if (threads_ == 0) threads_ = default_threads();
  return static_cast<int>(std::min<Index>(threads_, tasks));
}

void Workers::checkpoint() {
  if (stopping_) throw Abandoned{};
  if (!poll_ || std::this_thread::get_id() != caller_) return;
  const Clock::time_point now = Clock::now();
  if (now < next_poll_) return;
  if (next_poll_ != Clock::time_point{}) poll_();
  next_poll_ = now + kPollInterval;
}

void Workers::run(Index tasks, const std::function<void(Index, int)>& body) {
  const int threads = slots(tasks);
  if (threads == 1) {
    for (Index task = 0; task < tasks; ++task) {
      checkpoint();
      body(task, 0);
    }
    return;
  }

  std::exception_ptr failure;
  const auto guarded = [&](const auto& step) {
    try {
      step();
    } catch (...) {
      if (!stopping_.exchange(true)) failure = std::current_exception();
    }
  };
  std::atomic<Index> next = 0;
  Job job{.work =
              [&](int slot) {
                guarded([&] {
                  for (Index task; (task = next++) < tasks;) {
                    checkpoint();
                    body(task, slot);
                  }
                });
              },
          .wanted = threads - 1};

  inside_ = true;
  pool->offer(job);
  job.work(0);
  pool->withdraw(job);
  while (!pool->wait(job)) guarded([&] { checkpoint(); });
  inside_ = false;
  stopping_ = false;
  if (failure) std::rethrow_exception(failure);
}

}  // namespace fast_ols
