#pragma once

#include <functional>
#include <memory>

#include "checkpoints/options.h"
#include "checkpoints/summary.h"
#include "core/error.h"
#include "core/host.h"
#include "core/json.h"
#include "document/document.h"
#include "fleet/launcher.h"
#include "records/checkpoint.h"
#include "records/journal.h"

namespace shakedown::checkpoints {

// What the supervisor knows of the job at this moment.
struct JobProgress {
  bool running = false;
  // The last step that this start of the job has reported.
  std::optional<std::int64_t> step;
  std::optional<Seconds> step_time;
  // Over all starts, for the failure rate.
  int failures = 0;
  Seconds run_time{0};
};

// For the journal and the user.
struct CheckpointNote {
  EventKind kind = EventKind::checkpoint_problem;
  std::string text;
  bool is_warning = false;
  // A finished checkpoint has name, step, size_bytes, write_s and stall_s (how long no step came).
  Json details = Json::object();
};

struct CheckpointAdvice {
  std::vector<CheckpointNote> notes;
  // Ask the agent on each of the job's hosts for the task "signal_trainers", {"signal": N}.
  std::optional<int> signal;
  // The last checkpoint was asked for: if the job ends now, do not start it again.
  bool closing = false;
  // End the job now: the last checkpoint is safe, or reclaiming begins.
  bool stop = false;
};

// What the next start resumes from.
struct ResumePoint {
  // Nothing: no checkpoint is known to be finished.
  std::optional<Checkpoint> checkpoint;
  // Something was set aside, so this start differs from the last.
  bool fell_back = false;
  // For the job: SHAKEDOWN_CHECKPOINT, SHAKEDOWN_CHECKPOINT_STEP, SHAKEDOWN_CHECKPOINT_REQUEST.
  Environment env;
};

struct CheckpointOutcome {
  std::vector<CheckpointNote> notes;
  // Nothing for a job without checkpoints.
  std::optional<CheckpointSummary> summary;
  // The same, for people.
  Lines text;
  // The last checkpoint is not durable though it should be, or the deadline was missed.
  std::optional<Error> failure;
};

// A job's checkpoints, their durable copies and its deadline. Threads and agents of its own do the
// work, so only the constructor and finish() ever wait.
class Checkpoints {
 public:
  // Keeps what a restarted supervisor needs in `out`. Throws if the options cannot work.
  Checkpoints(const CheckpointOptions& options, const fleet::Launcher& launcher, const Hosts& hosts,
              const std::string& out);
  ~Checkpoints();

  // Before every start, once the job's processes are gone: looks afresh, and restores from durable
  // storage what is missing. With `did_not_load`, falls back to the checkpoint before.
  void prepare_start(const Hosts& hosts, bool did_not_load);
  // Nothing until that is done. Throws if a start would lose work, or could save none.
  std::optional<ResumePoint> resume_point();

  // At least every 0.2 s, in every state. A job that runs without prepare_start() is taken over as
  // it is.
  CheckpointAdvice poll(const JobProgress& job);
  // The newest finished one.
  std::optional<Checkpoint> newest() const;
  // One is being written, and has not stalled: no step is due.
  bool writing() const;
  // The folder is full or read-only, so a failure of the job is no host's fault.
  std::optional<Error> folder_fault() const;

  // Once the job is gone for good. Waits for the newest checkpoint's copy, unless `hurry`. Puts
  // back what was set aside in vain.
  CheckpointOutcome finish(bool hurry, const std::function<bool()>& interrupted = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shakedown::checkpoints
