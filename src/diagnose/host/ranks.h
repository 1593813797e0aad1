#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/host.h"

namespace shakedown::diagnose {

struct RankProcess {
  pid_t pid = 0;
  // Unknown where the process was not told in its environment.
  std::optional<int> rank;
  // As it was started with.
  Environment env;
  // Its descendants, such as the workers of its data loader.
  std::vector<pid_t> helpers;

  // Empty if unset.
  std::string variable(const std::string& name) const;
};

// The ranks on this host: of the job whose mark begins with `mark`, or without one of any job that
// this user may see. Launchers, shells and workers are no ranks.
std::vector<RankProcess> find_ranks(const std::string& mark = "");

// What a process has open.
struct OpenFiles {
  // Their inodes.
  std::set<std::uint32_t> sockets;
  bool has_gpu = false;
};
OpenFiles open_files_of(pid_t pid);

}  // namespace shakedown::diagnose
