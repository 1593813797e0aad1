#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "core/fields.h"
#include "core/units.h"
#include "fleet/agent/job_processes.h"

namespace shakedown::agent {

SHAKEDOWN_ENUM(Activity, idle,
               // A processor is in use and nothing comes of it, as when NCCL spins.
               busy,
               // It writes, reads data, or computes in fresh memory.
               at_work)

// The kernel's counts for a process. They include the children that it has collected.
struct ProcessCounters {
  std::int64_t processor_ticks = 0;
  std::int64_t page_faults = 0;
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  std::int64_t writes = 0;
  bool has_threads = false;
  bool wants_processor = false;
};

ProcessCounters counters_of_process(pid_t id, bool main_threads_io = false);

Activity activity_between(const ProcessCounters& before, const ProcessCounters& after,
                          Seconds elapsed);

// Tells what a job's processes are doing. It reads /proc alone, which stalled storage cannot block.
class ActivityMeter {
 public:
  // Every couple of seconds: the most that any of them has done since the last answer.
  std::optional<Activity> look(const std::vector<MarkedProcess>& processes);

 private:
  std::optional<Seconds> measured_at_;
  std::map<pid_t, ProcessCounters> counters_;
};

}  // namespace shakedown::agent
