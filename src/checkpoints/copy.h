#pragma once

#include "checkpoints/folder.h"
#include "checkpoints/store.h"

// One checkpoint's way to the store and back, with the part of every host.
namespace shakedown::checkpoints {

// How the files are kept from the job while they are read.
enum class Holding { not_at_all, by_links, by_copying };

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

}  // namespace shakedown::checkpoints
