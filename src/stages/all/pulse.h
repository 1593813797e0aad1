#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "core/fields.h"
#include "os/files.h"

namespace shakedown::stages {

// It is in a run directory while its stages run, and stays if their command is killed.
inline const std::string pulse_name = "status.json";

struct Pulse {
  double at_s = 0;
  std::string machine;
  // Those that are still to run, with the one under way first.
  std::vector<std::string> stages;
  // Of those stages, if each can tell its time.
  std::optional<double> expected_end_s;
  std::string task;
  double share_done = 0;
  std::optional<std::int64_t> step;
  std::optional<double> step_time_s;
};
SHAKEDOWN_FIELDS(Pulse, at_s, machine, stages, expected_end_s, task, share_done, step, step_time_s)

// Writes the pulse every second, for `shakedown status`. A failure to do so harms no stage.
class PulseWriter {
 public:
  explicit PulseWriter(const os::Path& folder);
  PulseWriter(const PulseWriter&) = delete;
  PulseWriter& operator=(const PulseWriter&) = delete;
  ~PulseWriter();

  void enter(std::vector<std::string> stages, std::optional<Seconds> expected);

 private:
  void beat();

  os::Path file_;
  std::mutex mutex_;
  std::condition_variable woken_;
  Pulse pulse_;
  bool is_over_ = false;
  std::thread thread_;
};

}  // namespace shakedown::stages
