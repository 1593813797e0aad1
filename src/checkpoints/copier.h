#pragma once

#include "checkpoints/folder.h"
#include "checkpoints/store.h"
#include "checkpoints/worker.h"

namespace shakedown::checkpoints {

// How the files are kept from the job while they are read.
enum class Holding { not_at_all, by_links, by_copying };

// One checkpoint's way to the store, with the part of every host.
class Upload {
 public:
  // Of a checkpoint that the folder showed at its last look.
  Upload(Folder& folder, DurableOptions store, const Checkpoint& checkpoint);

  // Reads every byte.
  const StoredCopy& describe(Holding holding);
  // Returns whether the copy counts: it does not if the files have changed meanwhile.
  bool send(const CopyOwner& owner);
  bool is_intact();
  // Gives up what is held.
  void release();
  const StoredCopy& copy() const { return copy_; }

 private:
  struct Part {
    std::optional<Checkpoint> checkpoint;
    // The folder that it is read from.
    std::string source;
    Manifest manifest;
  };

  Folder& folder_;
  DurableOptions store_;
  std::vector<Part> parts_;
  StoredCopy copy_;
};

// Whether each host has the part that `copy` has for it, by the folder's last look.
bool has_parts_in_place(Folder& folder, const StoredCopy& copy);
// Gives each host the part that it lacks. Returns what is wrong with a copy that is damaged.
std::optional<std::string> download(Folder& folder, const DurableOptions& store,
                                    const std::string& key);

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
