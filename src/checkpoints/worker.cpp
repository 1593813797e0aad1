#include "checkpoints/worker.h"

namespace shakedown::checkpoints {

void Notes::tell(EventKind kind, std::string text, Json details) {
  tell({.event = kind, .text = std::move(text), .details = std::move(details)});
}

void Notes::warn(const std::string& text, EventKind kind) {
  if (warned_.lock()->insert(text).second) tell(kind, text, {{"warning", true}});
}

void Notes::warn(const std::string& what_failed, const Error& error) {
  warn(what_failed + ": " + error.what() + "; " + error.next_step);
}

Worker::Worker(std::function<Seconds()> routine, Notes& notes, std::string what_failed)
    : thread_(std::bind_front(&Worker::run, this), std::move(routine), std::ref(notes),
              std::move(what_failed)) {}

void Worker::enqueue(std::function<void()> work) {
  const std::scoped_lock lock{mutex_};
  queue_.push_back(std::move(work));
  posted_.notify_one();
}

void Worker::run(const std::stop_token& stop, const std::function<Seconds()>& routine, Notes& notes,
                 const std::string& what_failed) {
  for (Seconds rest{0};;) {
    std::unique_lock lock{mutex_};
    posted_.wait_for(lock, stop, rest, [&] { return !queue_.empty(); });
    if (stop.stop_requested()) return;
    const std::deque<std::function<void()>> posted = std::exchange(queue_, {});
    lock.unlock();
    for (const std::function<void()>& work : posted) work();
    rest = Seconds{2};
    try {
      rest = routine();
    } catch (const Error& error) {
      notes.warn(what_failed, error);
    } catch (const std::exception& error) {
      notes.warn(what_failed, could_not_run(error.what(), "this is a bug; please report it"));
    }
  }
}

}  // namespace shakedown::checkpoints
