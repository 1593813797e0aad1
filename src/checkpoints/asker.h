#pragma once

#include "checkpoints/watcher.h"

namespace shakedown::checkpoints {

// Asks the job for checkpoints, at an interval and for the deadline.
class Asker {
 public:
  Asker(const CheckpointOptions& options, Watcher& watcher, Notes& notes);
  ~Asker() { here_.cancel(); }

  void start_over();
  void see(const Write& write);
  // Each returns a signal for the job, if that is a way to ask. Without an `interval`, a checkpoint
  // is asked for soon, to measure it.
  std::optional<int> ask_if_due(const JobProgress& job, std::optional<Seconds> interval);
  std::optional<int> ask_for_the_last(const JobProgress& job);

  bool asked_for_the_last() const { return asked_for_the_last_; }
  // The answer to that.
  const std::optional<Checkpoint>& last() const { return last_; }
  // The job may be gathering its state, before it writes any file.
  bool awaits_first_sign() const;

 private:
  struct Request {
    Seconds at{0};
    std::optional<std::int64_t> step;
  };
  std::optional<int> ask(const JobProgress& job, const std::string& why);
  void run_command(const std::string& command);

  const CheckpointOptions& options_;
  Watcher& watcher_;
  Notes& notes_;
  std::optional<Request> pending_;
  // When the last checkpoint ended or was asked for, or else the job made its first step.
  std::optional<Seconds> since_;
  bool was_ignored_ = false;
  bool asked_for_the_last_ = false;
  std::optional<Checkpoint> last_;
  Site here_;
  Worker worker_;
};

}  // namespace shakedown::checkpoints
