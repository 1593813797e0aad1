#pragma once

#include <optional>
#include <string>

#include "checkpoints/summary.h"
#include "document/document.h"
#include "fleet/fleet.h"
#include "job/run.h"
#include "records/journal.h"
#include "records/preflight.h"
#include "supervise/options.h"
#include "topology/place.h"

namespace shakedown::supervise {

// A job to keep alive, and what there is to do it with.
struct Assignment {
  fleet::Launcher launcher;
  // Its hosts in rank order, and its environment.
  Placement placement;
  Hosts spares;
  // Read again while the job waits for a spare.
  std::optional<std::string> spares_file;
  // Hosts whose cordon is lifted.
  std::vector<std::string> cleared;
  // May be empty, or lack some hosts: their zones then say what is near.
  Topology topology;
  topology::PlaceRequest layout;
  // Its window, traces and time limits are not used.
  job::JobSpec job;
  // {scratch}, the same for every start. Empty: a folder in job.scratch, or else in `out`.
  std::string scratch;
  PreflightOptions preflight;
  Options options;
  // For the journal and the job's output. A journal that is there already is carried on.
  os::Path out;
  // The job recovers by its own means: nothing is restarted, and only the end of one of the
  // commands that were started, or the caller, ends the run.
  bool watch_only = false;
  // If this process is killed, the job goes on for the next one to adopt. The fleet must be new.
  bool outlives_supervisor = false;
};

// What an Observer may do.
class Control {
 public:
  virtual ~Control() = default;
  // The journal's clock.
  virtual double now_s() const = 0;
  // Signals the job's workers on one host: the ranks below torchrun, mpirun or srun, and where
  // there are none the commands themselves. Returns how many there were. The supervisor is not
  // told, and has to find out.
  virtual int signal_workers(const std::string& host, int signal) = 0;
  // Tears the job down, and ends the run as interrupted.
  virtual void finish() = 0;
};

// Called on the supervisor's own thread, so it must not wait for long.
class Observer {
 public:
  virtual ~Observer() = default;
  // Once the event is in the journal.
  virtual void on_event(const JournalEvent& /*event*/) {}
  // `at_s` is when it was read, by the journal's clock.
  virtual void on_step(const StepRecord& /*step*/, double /*at_s*/) {}
  // About every 50 ms, while the job runs or waits.
  virtual void on_turn(Control& /*control*/) {}
};

struct Outcome {
  // The whole journal. Only notes on checkpoints follow its `ended`.
  JournalEvents events;
  // Why the job is not finished or safe, unless it was interrupted or met its deadline.
  std::optional<Error> failure;
  // What became of the checkpoints, in both forms.
  std::optional<checkpoints::CheckpointSummary> checkpoints;
  Lines checkpoints_text;
  std::vector<std::string> warnings;
};

// Runs the job until it is finished or cannot go on; none of its processes is left afterwards.
// Throws if the journal cannot be opened. Hosts that `fleet` lacks are added to it.
Outcome supervise(fleet::Fleet& fleet, const Assignment& assignment, Observer& observer);

}  // namespace shakedown::supervise
