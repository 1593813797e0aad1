#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/finding.h"
#include "document/document.h"
#include "os/files.h"
#include "records/journal.h"
#include "supervise/status.h"

// A supervised job as its folder shows it to someone outside.
namespace shakedown::supervise {

// Something that stopped or slowed the job, and what came of it.
struct Incident {
  double at_s = 0;
  // The name of a StopCause.
  std::string cause;
  std::optional<std::int64_t> step;
  std::string text;
  // The start in which it happened, from 1.
  int attempt = 0;
  // The job was stopped for it.
  bool stopped = false;
  // A slowdown that passed.
  bool is_over = false;
  std::vector<diagnose::Culprit> culprits;
  // Where its ranks were.
  std::vector<diagnose::Crowd> places;
  // A folder of what was collected, relative to the supervisor's.
  std::optional<std::string> evidence;
  // The blame and the moves that followed, in the journal's words.
  std::vector<std::string> consequences;
};
SHAKEDOWN_FIELDS(Incident, at_s, cause, step, text, attempt, stopped, is_over, culprits, places,
                 evidence, consequences)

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

// `silent` holds its lock but does nothing, as when it is paused.
enum class Presence { alive, silent, gone };

// Of a command that holds a lock, and rewrites a file every two seconds or sooner. The file has
// its time under "at_s" and its machine under `machine_key`. Locks may not reach across machines,
// so this can take some seconds.
Presence presence_of(const os::Path& lock, const os::Path& pulse, const std::string& machine_key);

}  // namespace shakedown::supervise
