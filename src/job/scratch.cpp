#include "job/scratch.h"

#include "core/json.h"
#include "os/files.h"

namespace shakedown::job {
namespace {

// Checkpoints of terabytes take a while to remove.
constexpr Seconds scratch_task_limit{600};

}  // namespace

Scratch::Scratch(fleet::Fleet& fleet, const Hosts& hosts, const std::string& parent,
                 const std::string& label, const std::map<std::string, std::string>& files)
    : folders_(fleet, scratch_task_limit) {
  Json request = {{"parent", parent}, {"name", fleet::fresh_folder_name(label)}, {"files", files}};
  folders_.make({fleet::HostFolders::Request(hosts.front().name, request)});
  request["parent"] = os::Path(path()).parent_path().string();
  std::vector<fleet::HostFolders::Request> others;
  for (std::size_t i = 1; i < hosts.size(); ++i) others.emplace_back(hosts[i].name, request);
  folders_.make(others);
}

}  // namespace shakedown::job
