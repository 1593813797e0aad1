#pragma once

#include "checkpoints/resume.h"
#include "checkpoints/writes.h"

namespace shakedown::checkpoints {

// What the next start resumes from.
struct ResumePoint {
  // Nothing: no checkpoint is known to be finished.
  std::optional<Checkpoint> checkpoint;
  // For the job: SHAKEDOWN_CHECKPOINT, SHAKEDOWN_CHECKPOINT_STEP, SHAKEDOWN_CHECKPOINT_REQUEST.
  Environment env;
};

// Looks at the checkpoint folder again and again, and does all else that touches it.
class Watcher {
 public:
  Watcher(const CheckpointOptions& options, const fleet::Launcher& launcher, const Hosts& hosts,
          Copier* copier, Notes& notes);
  ~Watcher() { cancel(); }

  std::future<ResumePoint> prepare(const Hosts& hosts, bool did_not_load);
  // Instead of that, begins to watch a job that an earlier supervisor started.
  void adopt(const Hosts& hosts);
  // Writes or removes the request file.
  void set_request(bool wanted);
  // Looks once more, and undoes a falling back that did not help. A job that `ended_well` was
  // not cut off in a save.
  std::future<void> close(const Hosts& hosts, bool ended_well);
  // Ends a restore.
  void cancel() { folder_.cancel(); }

  void see_step(Seconds step_time);
  std::vector<Write> take_writes() { return std::exchange(seen_.lock()->writes, {}); }
  FolderView view() const { return seen_.lock()->view; }
  std::optional<Error> fault() const { return fault_of(seen_.lock()->view, options_); }
  // Why none of what the job has written counts as a checkpoint.
  std::optional<std::string> blindness() const;
  bool excuses_silence() const { return seen_.lock()->tracker.excuses_silence(os::steady_now()); }
  bool in_flight() const { return seen_.lock()->tracker.in_flight(os::steady_now()); }

 private:
  struct Seen {
    FolderView view;
    WriteTracker tracker;
    std::vector<Write> writes;
  };

  ResumePoint prepare_now(const Hosts& hosts, bool did_not_load);
  void watch_from(FolderView view);
  Seconds look();
  void locate(const Hosts& hosts);
  void publish(FolderView view);
  void write_request(bool wanted);

  const CheckpointOptions& options_;
  Folder folder_;
  Copier* copier_;
  Notes& notes_;
  Resumer resumer_;
  std::optional<Hosts> to_adopt_;
  bool located_ = false;
  bool prepared_ = false;
  bool warned_of_room_ = false;
  std::atomic<bool> stepped_ = false;
  Guarded<Seen> seen_{Seen{.tracker = WriteTracker{options_.stall_limit}}};
  Worker worker_;
};

}  // namespace shakedown::checkpoints
