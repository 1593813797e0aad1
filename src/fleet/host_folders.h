#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/json.h"
#include "fleet/fleet.h"

namespace shakedown::fleet {

// Folders that agents make. They go with this object, or else with the agents.
class HostFolders {
 public:
  // A host, and the arguments of its task "make_scratch".
  using Request = std::pair<std::string, Json>;

  // `limit` is for making them, and again for removing them.
  HostFolders(Fleet& fleet, Seconds limit) : fleet_(fleet), limit_(limit) {}
  HostFolders(const HostFolders&) = delete;
  HostFolders& operator=(const HostFolders&) = delete;
  ~HostFolders();

  void make(const std::vector<Request>& requests);
  // In the order of the requests.
  const std::string& path(std::size_t number) const { return folders_.at(number).path; }

 private:
  struct Folder {
    std::string host;
    std::string path;
  };

  void remove(std::size_t first, std::size_t end);

  Fleet& fleet_;
  Seconds limit_;
  std::vector<Folder> folders_;
};

// "shakedown-LABEL-" and a random part.
std::string fresh_folder_name(const std::string& label);

}  // namespace shakedown::fleet
