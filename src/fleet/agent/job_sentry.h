#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"
#include "fleet/agent/job_processes.h"
#include "os/process.h"

// What an agent sees of a supervised job's processes, and does to them. Each task takes {mark}.
namespace shakedown::agent {

struct RankEnd {
  std::string name;
  // Unknown before Linux 6.15, where the rank's launcher collected it first.
  std::optional<os::ExitStatus> status;
  // No rank, but a command whose status the `tee` behind it hides.
  bool is_behind_tee = false;
};
SHAKEDOWN_FIELDS(RankEnd, name, status, is_behind_tee)

struct StoppedProcess {
  std::string name;
  // Without running once.
  double for_s = 0;
};
SHAKEDOWN_FIELDS(StoppedProcess, name, for_s)

struct JobNews {
  std::vector<RankEnd> ended;
  // The one that has been stopped for longest.
  std::optional<StoppedProcess> stopped;
  Activity activity = Activity::idle;
  // A command behind a `tee` is running, and its end will be told.
  bool watches_tee = false;
};
SHAKEDOWN_FIELDS(JobNews, ended, stopped, activity, watches_tee)

// Answers with JobNews as soon as there is any, or after some seconds.
Json watch_job(const Json& arguments);
// Kills the job's processes, and answers {stopped, left}: the name of one that was found stopped,
// and how many would not die. With {grace_s}, they get SIGTERM and that long first.
Json end_job(const Json& arguments);
// Sends {signal} to the innermost ranks, or else to every process. Answers with how many.
Json signal_workers(const Json& arguments);
// Answers {process}: one of another job than {mark} that saves to {folder}, or 0.
Json find_rival(const Json& arguments);

// For an agent that shuts down.
void end_watched_job();

}  // namespace shakedown::agent
