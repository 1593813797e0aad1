#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <thread>

#include "checkpoints/checkpoints.h"
#include "core/json.h"

namespace shakedown::checkpoints {

// A value that threads share.
template <typename Value>
class Guarded {
 public:
  Value get() const {
    const std::scoped_lock lock{mutex_};
    return value_;
  }
  template <typename Read>
  auto read(const Read& read) const {
    const std::scoped_lock lock{mutex_};
    return read(value_);
  }
  Value take() {
    const std::scoped_lock lock{mutex_};
    return std::exchange(value_, {});
  }
  template <typename Change>
  void change(const Change& change) {
    const std::scoped_lock lock{mutex_};
    change(value_);
  }

 private:
  mutable std::mutex mutex_;
  Value value_{};
};

class Notes {
 public:
  void tell(EventKind kind, std::string text, Json details = Json::object());
  // Each text is given once.
  void warn(EventKind kind, const std::string& text);
  void warn(const std::string& text) { warn(EventKind::checkpoint_problem, text); }
  void warn(const std::string& what_failed, const Error& error);
  std::vector<CheckpointNote> take() { return waiting_.take(); }

 private:
  Guarded<std::vector<CheckpointNote>> waiting_;
  Guarded<std::vector<std::string>> warned_;
};

// A thread that does what is posted to it, and otherwise its routine.
class Worker {
 public:
  // `routine` returns how long to rest. What it throws becomes a warning after `what_failed`.
  Worker(std::function<Seconds()> routine, Notes& notes, std::string what_failed);
  ~Worker();

  template <typename Work>
  auto post(Work work) {
    auto task = std::make_shared<std::packaged_task<decltype(work())()>>(std::move(work));
    enqueue([task] { (*task)(); });
    return task->get_future();
  }
  void wake() {
    enqueue([] {});
  }

 private:
  void enqueue(std::function<void()> work);
  void run(const std::function<Seconds()>& routine, Notes& notes, const std::string& what_failed);

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<std::function<void()>> queue_;
  bool ending_ = false;
  std::thread thread_;
};

}  // namespace shakedown::checkpoints
