#include "fleet/host_folders.h"

#include <fmt/format.h>

#include <algorithm>

#include "os/progress.h"
#include "os/random_token.h"

namespace shakedown::fleet {

void HostFolders::make(const std::vector<Request>& requests) {
  std::vector<RequestId> asked(requests.size());
  std::ranges::transform(requests, asked.begin(), [&](const Request& request) {
    return fleet_.ask(request.first, "make_scratch", request.second);
  });
  const os::Deadline deadline{limit_};
  for (std::size_t i = 0; i < asked.size(); ++i) {
    folders_.push_back({requests[i].first, fleet_.await(asked[i], deadline).get<std::string>()});
  }
}

HostFolders::~HostFolders() {
  std::erase_if(folders_, [&](const Folder& folder) { return fleet_.is_lost(folder.host); });
  // Where hosts share a path, one goes first: on a shared file system it leaves nothing to do.
  const std::size_t ahead = folders_.size() > 1 && folders_[0].path == folders_[1].path ? 1 : 0;
  remove(0, ahead);
  remove(ahead, folders_.size());
}

void HostFolders::remove(std::size_t first, std::size_t end) {
  std::vector<RequestId> asked(end);
  for (std::size_t i = first; i < end; ++i) {
    asked[i] = fleet_.ask(folders_[i].host, "remove_scratch", {{"path", folders_[i].path}});
  }
  const os::Deadline deadline{limit_};
  for (std::size_t i = first; i < end; ++i) {
    try {
      fleet_.await(asked[i], deadline);
    } catch (const Error& error) {
      // A lost host is reported by the run that it broke.
      if (fleet_.is_lost(folders_[i].host)) continue;
      os::progress::warn(fmt::format("{} may be left behind: {}", folders_[i].path, error.what()));
    }
  }
}

std::string fresh_folder_name(const std::string& label) {
  return fmt::format("shakedown-{}-{}", label, os::random_token(16));
}

}  // namespace shakedown::fleet
