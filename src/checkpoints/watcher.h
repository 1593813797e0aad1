#pragma once

#include "checkpoints/resume.h"
#include "checkpoints/writes.h"

namespace shakedown::checkpoints {

// Looks at the checkpoint folder again and again, and does all else that touches it.
class Watcher {
 public:
  Watcher(const CheckpointOptions& options, std::unique_ptr<Folder> folder, Copier* copier,
          Notes& notes);
  ~Watcher();

  std::future<ResumePoint> prepare(const Hosts& hosts, bool did_not_load);
  // Instead of that, begins to watch a job that an earlier supervisor started.
  void adopt(const Hosts& hosts);
  // Writes or removes the request file.
  void set_request(bool wanted);
  // Looks once more, and undoes a falling back that did not help. A job that `ended_well` was
  // not cut off in a save.
  std::future<void> close(const Hosts& hosts, bool ended_well);
  // Ends a restore.
  void cancel() { folder_->cancel(); }

  void see_step(Seconds step_time);
  std::vector<Write> take_writes() { return writes_.take(); }
  std::optional<Checkpoint> newest() const;
  // What the job would resume from.
  CheckpointList needed() const;
  // Those after the newest finished one.
  CheckpointList cut_off() const;
  bool has_seen_none() const;
  std::optional<Error> fault() const;
  // Why none of what the job has written counts as a checkpoint.
  std::optional<std::string> blindness() const;
  bool excuses_silence() const;
  bool in_flight() const;

 private:
  ResumePoint prepare_now(const Hosts& hosts, bool did_not_load);
  void watch_from(FolderView view);
  Seconds look();
  void locate(const Hosts& hosts);
  void publish(FolderView view);
  void write_request(bool wanted);

  const CheckpointOptions& options_;
  std::unique_ptr<Folder> folder_;
  Copier* copier_;
  Notes& notes_;
  Resumer resumer_;
  std::optional<Hosts> to_adopt_;
  bool located_ = false;
  bool prepared_ = false;
  bool warned_of_room_ = false;
  std::atomic<bool> stepped_ = false;
  mutable std::mutex mutex_;
  FolderView view_;
  WriteTracker tracker_;
  Guarded<std::vector<Write>> writes_;
  Worker worker_;
};

}  // namespace shakedown::checkpoints
