#pragma once

#include <sys/types.h>

#include <map>

#include "diagnose/scene.h"
#include "fleet/agent/job_activity.h"

namespace shakedown::diagnose {

// Watches one process through /proc, which neither stops it nor needs its help.
class ProcessWatch {
 public:
  explicit ProcessWatch(pid_t pid);
  void sample();

  // Since it was made. Without a stack.
  ProcessView view() const;
  double cpu() const;
  bool is_at_work() const;
  std::int64_t turns() const;

 private:
  std::map<pid_t, std::int64_t> threads_in_timed_waits() const;

  pid_t pid_;
  Seconds began_;
  agent::ProcessCounters whole_;
  agent::ProcessCounters main_thread_;
  std::map<pid_t, std::int64_t> timed_waits_;
  std::int64_t first_turns_;
  std::map<Posture, int> seen_;
  std::string file_;
};

}  // namespace shakedown::diagnose
