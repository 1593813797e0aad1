#pragma once

#include "checkpoints/host/folder.h"

namespace shakedown::checkpoints {

// Keeps a checkpoint's files from the job's rotation while they are copied, by hard links in a
// hidden folder. `by_copying` is for a job that writes over its files, or a file system without
// links. Returns the folder to read from: the job's own if there is no room, or this fails.
std::string hold_checkpoint(const std::filesystem::path& folder, const Checkpoint& checkpoint,
                            bool by_copying);
void release_checkpoint(const std::filesystem::path& folder);

// Gives `checkpoint` a second name, as a copy that appears whole or not at all.
void duplicate_checkpoint(const std::filesystem::path& folder, const Checkpoint& checkpoint,
                          const std::string& name);

}  // namespace shakedown::checkpoints
