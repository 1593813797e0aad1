#pragma once

#include "checkpoints/copy.h"
#include "checkpoints/worker.h"

namespace shakedown::checkpoints {

struct CopyStatus {
  // The job's copies in the store, oldest first and without files. Unknown until it has answered.
  std::optional<std::vector<StoredCopy>> stored;
  CopyOwner owner;
  // The local checkpoints that are among those.
  CheckpointList durable;
  // Oldest first.
  CheckpointList waiting;
  std::optional<Checkpoint> under_way;
  int copies = 0;
  std::optional<Seconds> longest_copy;
  // Since the last success.
  int failures = 0;
  std::optional<Error> failure;
  // The last failure was that of our connection to a host.
  bool is_unreachable = false;

  bool holds(const Checkpoint& checkpoint) const { return lists(durable, checkpoint); }
  bool holds_as_new_as(const Checkpoint& checkpoint) const;
};

// Copies finished checkpoints to durable storage in the background, the newest first.
class Copier {
 public:
  Copier(CheckpointOptions options, std::unique_ptr<Folder> folder, Notes& notes);
  ~Copier();

  // `needed` are those that the job would resume from.
  void offer(const CheckpointList& written, const CheckpointList& needed);
  // Does not wait for the next turn after a failure.
  void retry_now() { worker_.wake(); }
  void move_to(const Hosts& hosts, Sharing sharing);
  // Lists the store through the caller's site, unless that was done. Throws a bad-input Error if it
  // may be another job's.
  void read_store(Site& site, const CheckpointList& local);
  // Holds up the copying for as long as it lives.
  Guarded<CopyStatus>::Locked status() const { return status_.lock(); }

 private:
  Seconds copy_next();
  std::optional<Checkpoint> take_next();
  // Returns what the folder holds.
  CheckpointList forget_what_is_gone();
  void warn_of_rotation();
  // Drops one that the job changes or removes meanwhile.
  void copy_or_drop(const Checkpoint& checkpoint);
  void copy(Upload& upload);
  void release(Upload& upload);
  Seconds rest_after(const Checkpoint& checkpoint, const Error& error);

  CheckpointOptions options_;
  std::unique_ptr<Folder> folder_;
  Notes& notes_;
  Guarded<CopyStatus> status_;
  // Guarded with the status.
  bool ending_ = false;
  Holding holding_ = Holding::by_links;
  // The last copy was cancelled.
  bool gave_way_ = false;
  Worker worker_;
};

}  // namespace shakedown::checkpoints
