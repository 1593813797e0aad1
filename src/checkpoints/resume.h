#pragma once

#include "checkpoints/copier.h"

namespace shakedown::checkpoints {

// Makes the checkpoint folder ready for a start of the job, while none of the job runs.
class Resumer {
 public:
  // Without durable storage there is no `copier`.
  Resumer(const CheckpointOptions& options, Folder& folder, Copier* copier, Notes& notes)
      : options_(options), folder_(folder), copier_(copier), notes_(notes) {}

  // Returns the folder as the job will find it. With `did_not_load` the newest is hidden on trial;
  // without it, what is still on trial comes back.
  FolderView prepare(bool did_not_load);
  // Instead of that, for a job that runs already: changes nothing.
  void adopt();
  // Only fetches what is newer in the store. Returns whether there was any.
  bool restore_newest();
  // The job has made a step, so falling back was right.
  void keep_aside();
  void put_back();

 private:
  FolderView look(Look look);
  std::vector<StoredCopy> known_copies() const;
  std::vector<StoredCopy> stored(const FolderView& view);
  // The newest sound copy that is further on than the folder, or else the newest `before` that one.
  bool restore(const FolderView& view, const std::optional<Checkpoint>& before);
  bool fetch(const StoredCopy& copy);
  void mend_pointers();
  bool clear_cut_off(const FolderView& view);
  void fall_back(const FolderView& view);
  void move_aside(const Checkpoint& checkpoint, const std::optional<Checkpoint>& instead,
                  const std::string& why);

  const CheckpointOptions& options_;
  Folder& folder_;
  Copier* copier_;
  Notes& notes_;
  bool has_prepared_ = false;
  bool listing_failed_ = false;
  std::set<std::string> damaged_;
  // Since the job's last step: how many were set aside on each site, and how often.
  std::vector<std::size_t> on_trial_;
  std::size_t fallbacks_ = 0;
};

}  // namespace shakedown::checkpoints
