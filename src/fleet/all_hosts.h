#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "fleet/fleet.h"

namespace shakedown::fleet {

// Runs a task on all hosts at once, with the arguments for each one's place in `hosts`, and gives
// an array of their answers in that order. The first failure is thrown only once the others have
// answered or `limit` has passed, so that none is left at work.
Json ask_all_hosts(Fleet& fleet, const Hosts& hosts, const std::string& task,
                   const std::function<Json(std::size_t)>& arguments_for, Seconds limit);

Hosts hosts_lost_as(const Fleet& fleet, Hosts hosts, const std::vector<LossKind>& kinds);

// Connects again to those that are lost through no known fault of theirs. Returns whether all of
// them answer.
bool regain_hosts(Fleet& fleet, const Hosts& hosts);

// All run on one kernel, as in the lab and on loopback.
bool share_a_machine(const Fleet& fleet, const Hosts& hosts);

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
