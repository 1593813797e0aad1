#pragma once

#include "checkpoints/host/folder.h"

namespace shakedown::checkpoints {

// Reads the two ends of the files that can show by themselves whether they are whole.
Contents read_contents(const std::filesystem::path& path, const FolderEntry& entry);

}  // namespace shakedown::checkpoints
