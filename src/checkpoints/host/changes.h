#pragma once

#include "checkpoints/host/folder.h"

// All that shakedown ever changes in a checkpoint folder. Nothing here deletes a file of the job's,
// and each change may be cut short at any point.
namespace shakedown::checkpoints {

// The checkpoint, and a marker beside it.
std::vector<std::string> paths_of(const Checkpoint& checkpoint);

bool pointer_is_stale(const std::filesystem::path& folder, const Checkpoint& newest);
// Makes the checkpoint's pointer, if it has one, name it.
void point_at(const std::filesystem::path& folder, const Checkpoint& checkpoint);
// Moves it where the job does not look, after pointing at the one to use `instead`. Returns where.
std::string set_aside(const std::filesystem::path& folder, const Checkpoint& checkpoint,
                      const std::optional<Checkpoint>& instead);
CheckpointList checkpoints_set_aside(const std::filesystem::path& folder);
// Undoes that for the last `most`, except where the name is in use again. Returns their names.
std::vector<std::string> put_back(const std::filesystem::path& folder, std::size_t most);
// Moves a checkpoint, then a marker beside it.
void move_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& from,
                     const std::filesystem::path& to);

// The job makes its own folder; until then this is the one that it will lie in.
std::filesystem::path nearest_existing(std::filesystem::path folder);
// Fills in the view's fault and free room. With `try_writing`, a file is written to make sure.
void check_room(const std::filesystem::path& folder, bool try_writing, FolderView& view);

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
