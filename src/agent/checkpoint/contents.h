#pragma once

#include "agent/checkpoint/folder.h"

namespace shakedown::agent {

// Reads the two ends of the files that can show by themselves whether they are whole.
Contents read_contents(const std::filesystem::path& path, const FolderEntry& entry);

}  // namespace shakedown::agent
