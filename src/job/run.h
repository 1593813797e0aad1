#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "collective/spec.h"
#include "fleet/fleet.h"
#include "os/files.h"
#include "records/job_run.h"
#include "records/trace.h"

namespace shakedown::job {

// A number of steps, or a time.
using Window = std::variant<std::int64_t, Seconds>;

// How often the command is started.
SHAKEDOWN_ENUM(Per, slot, host, job)

struct TransportGate {
  // What every host must use, unless its placement declares TCP. By default they must agree.
  std::optional<std::string> expect;
  // A fault ends the run. Otherwise it is only recorded.
  bool stops = true;
};

struct JobSpec {
  // A shell line with {placeholders}, or the built-in step replay.
  std::variant<std::string, collective::ReplaySpec> work;
  Per per = Per::slot;
  // On the hosts. Empty: where their agents start.
  std::string directory;
  // Each run gets a fresh folder in here. Empty: each host's temporary folder.
  std::string scratch;
  // Steps come from this file on the first host instead of the output. May hold {scratch}.
  std::optional<std::string> step_file;
  std::optional<std::string> step_pattern;
  bool step_clock = true;
  // A pattern under {scratch} for the profiler traces that the job writes.
  std::optional<std::string> trace;
  Window warmup = std::int64_t{0};
  // None was given, so the verdict will drop what the steps show to be warm-up.
  bool finds_warmup = false;
  Window measure = std::int64_t{0};
  // The longest wait for the first step, and for each later one (by default learned from the
  // steps so far). A longer one is a hang.
  Seconds start_limit{1800};
  std::optional<Seconds> stall_limit;
  TransportGate transport;
};

// The names that may stand in braces in a command.
const std::vector<std::string>& job_placeholders();

// When the line of each record came, by the clock of the agent that read it.
struct StepArrivals {
  std::string host;
  std::vector<double> at_s;
};

struct JobResult {
  JobRun run;
  // Why more runs would be wasted, with the mend: the job printed no step, or none that reads.
  std::optional<Error> unusable;
  std::vector<TraceSummary> traces;
  // Where a command was given one.
  std::optional<int> master_port;
  StepArrivals arrivals;
  // On this machine's steady clock: a moment well after the start-up, and early among the steps.
  std::optional<Seconds> under_way_at;
};

// For a run that our own fault keeps spoiling.
constexpr int most_tries_at_a_run = 3;

// One repetition. The job's own output goes to `output_file`. A crash, a hang or a lost host is
// a failure in the run's log, not an exception. `title` names it to the user, if not its
// repetition.
JobResult run_job(fleet::Fleet& fleet, const JobSpec& job, const Placement& placement,
                  int repetition, const os::Path& output_file, const std::string& title = "");

// What run_job would start, one line for each process: "HOST: COMMAND".
std::vector<std::string> job_launch_lines(const JobSpec& job, const Placement& placement);

}  // namespace shakedown::job
