#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <set>
#include <thread>

#include "checkpoints/host/tools.h"
#include "core/error.h"
#include "records/journal.h"

namespace shakedown::checkpoints {

// A value that threads share. It is reached through lock(), whose result holds the lock.
template <typename Value>
class Guarded {
 public:
  struct Locked {
    std::unique_lock<std::mutex> lock;
    Value& value;
    Value* operator->() const { return &value; }
  };
  Guarded() = default;
  explicit Guarded(Value value) : value_(std::move(value)) {}
  Locked lock() const { return {std::unique_lock{mutex_}, value_}; }

 private:
  mutable std::mutex mutex_;
  mutable Value value_;
};

// What any thread has for the journal and the user.
class Notes {
 public:
  void tell(JournalEvent event) { waiting_.lock()->push_back(std::move(event)); }
  void tell(EventKind kind, std::string text, Json details = Json::object());
  // Each text is given once.
  void warn(const std::string& text, EventKind kind = EventKind::checkpoint_problem);
  void warn(const std::string& what_failed, const Error& error);
  JournalEvents take() { return std::exchange(waiting_.lock().value, {}); }

 private:
  Guarded<JournalEvents> waiting_;
  Guarded<std::set<std::string>> warned_;
};

inline bool has_warning_mark(const JournalEvent& event) {
  return event.details.value("warning", false);
}

// A thread that does what is posted to it, and otherwise its routine.
class Worker {
 public:
  // `routine` returns how long to rest. What it throws becomes a warning after `what_failed`.
  Worker(std::function<Seconds()> routine, Notes& notes, std::string what_failed);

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
  void run(const std::stop_token& stop, const std::function<Seconds()>& routine, Notes& notes,
           const std::string& what_failed);

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<std::function<void()>> queue_;
  std::jthread thread_;
};

}  // namespace shakedown::checkpoints
