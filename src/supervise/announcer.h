#pragma once

#include <deque>
#include <future>
#include <string>
#include <vector>

#include "supervise/status.h"
#include "supervise/supervisor.h"

namespace shakedown::supervise {

// Tells people and monitoring systems: standard error, the notification command, status.json and
// the Prometheus file. A failure of any of them is a warning.
class Announcer {
 public:
  explicit Announcer(const Assignment& assignment) : assignment_(assignment) {}

  void announce(const JournalEvent& event, const State& state);
  // Shown once.
  void warn(const std::string& text);
  void warn(const Error& error, const std::string& sequel = "");
  // It has turned out not to hold, so the answer leaves it out.
  void withdraw(const std::string& beginning);
  const std::vector<std::string>& warnings() const { return warnings_; }

  // The files are written every few seconds, and after each event.
  bool is_due() const { return next_status_.passed(); }
  void publish(Status status);
  // Sends the notifications, one at a time. With `all`, returns when none is left.
  void notify(bool all = false);

 private:
  void write(const os::Path& path, const std::string& text);

  const Assignment& assignment_;
  std::vector<std::string> warnings_;
  os::Deadline next_status_{Seconds{0}};
  std::deque<JournalEvent> unsent_;
  std::future<os::Finished> sending_;
};

}  // namespace shakedown::supervise
