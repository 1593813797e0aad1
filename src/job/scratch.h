#pragma once

#include <map>
#include <string>

#include "core/json.h"
#include "fleet/all_hosts.h"

namespace shakedown::job {

// A fresh folder with the same path on every host, whether or not they share a file system. It
// goes with this object, or else with the agents.
class Scratch {
 public:
  // An empty `parent` is the first host's temporary folder. `files` maps names to content.
  Scratch(fleet::Fleet& fleet, const Hosts& hosts, const std::string& parent,
          const std::string& label, const std::map<std::string, std::string>& files = {});

  const std::string& path() const { return folders_.path(0); }

 private:
  fleet::HostFolders folders_;
};

}  // namespace shakedown::job
