#pragma once

#include "checkpoints/asker.h"
#include "checkpoints/guard.h"
#include "checkpoints/interval.h"
#include "checkpoints/notices.h"

namespace shakedown::checkpoints {

// What a supervisor that is started again takes over.
struct CheckpointMemory {
  WriteTimes times;
  std::optional<Seconds> longest_copy;
  // A deadline that was given as a duration, and since when it counts.
  std::optional<std::string> deadline;
  double began_s = 0;
};
SHAKEDOWN_FIELDS(CheckpointMemory, times, longest_copy, deadline, began_s)

// Losing it costs only measurements, so a failure is ignored.
void remember_checkpoints(const std::string& out, const CheckpointMemory& memory);

struct Checkpoints::State {
  State(CheckpointOptions given, const fleet::Launcher& launcher, Hosts given_hosts,
        std::string out_folder);

  void take_writes();
  void see_progress(const JobProgress& now);
  void warn_if_nothing_is_saved();
  std::optional<IntervalAdvice> report_interval();
  GuardFacts facts_for_guard() const;
  void look_a_last_time(bool ended_well, const os::Deadline& patience,
                        const std::function<bool()>& interrupted);
  void await_copy(const os::Deadline& patience, const std::function<bool()>& interrupted) const;

  const CheckpointOptions options;
  const std::string out;
  Hosts hosts;
  Notes notes;
  CheckpointMemory memory;
  Notices notices;
  DeadlineGuard guard;
  std::unique_ptr<Copier> copier;
  Watcher watcher;
  Asker asker;

  std::future<ResumePoint> preparing;
  std::optional<ResumePoint> prepared;
  bool is_watching = false;
  JobProgress job;
  Seconds started_at{0};
  // Of any start.
  std::optional<std::int64_t> last_step;
  int failures_at_start = 0;
  int written = 0;
  std::optional<Seconds> reported_interval;
};

}  // namespace shakedown::checkpoints
