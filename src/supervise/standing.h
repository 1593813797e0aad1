#pragma once

#include <optional>
#include <string>
#include <vector>

#include "document/document.h"
#include "os/files.h"
#include "supervise/incidents.h"
#include "supervise/status.h"

// A supervised job as its folder shows it to someone outside.
namespace shakedown::supervise {

// A JobPhase, unless the command in charge is paused or stuck (`silent`), or gone (`dead`).
SHAKEDOWN_ENUM(RunState, starting, running, recovering, waiting, ended, silent, dead)

struct CheckpointSeen {
  std::string name;
  std::optional<std::int64_t> step;
  // Unknown for one that a start found.
  std::optional<double> at_s;
};
SHAKEDOWN_FIELDS(CheckpointSeen, name, step, at_s)

struct Standing {
  RunState state = RunState::starting;
  Flat<Summary> summary;
  // When the supervisor last wrote. All else is as of then.
  double at_s = 0;
  std::optional<std::int64_t> total_steps;
  std::optional<double> step_time_s;
  std::optional<double> last_step_at_s;
  // What slows the job now.
  std::optional<std::string> slowdown;
  std::optional<CheckpointSeen> checkpoint;
  std::optional<CheckpointSeen> durable_checkpoint;
  // Until the last step at this pace, and until the hosts are taken away.
  std::optional<Seconds> time_left;
  std::optional<Seconds> deadline_in;
  std::vector<Incident> incidents;
  std::string headline;
  std::optional<std::string> next_step;
};
SHAKEDOWN_FIELDS(Standing, state, summary, at_s, total_steps, step_time_s, last_step_at_s, slowdown,
                 checkpoint, durable_checkpoint, time_left, deadline_in, incidents, headline,
                 next_step)

struct SupervisedFolder {
  JournalEvents events;
  State state;
  Standing standing;
};

// Changes nothing there.
SupervisedFolder read_supervised_folder(const os::Path& folder);

// Names and values.
Table standing_table(const Standing& standing);

}  // namespace shakedown::supervise
