#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/host.h"
#include "os/files.h"
#include "records/topology.h"

namespace shakedown::fleet {

// The hosts that placements are drawn from.
struct HostPool {
  Hosts hosts;
  // For messages: a file's path, "the lab" or "the Slurm allocation".
  std::string source;
  // Where the source knows its hosts' places in the network.
  std::vector<SitedHost> sites;
  std::vector<std::string> warnings;
};

// From the file, else the lab, else the Slurm allocation. Nothing where there is none of them.
std::optional<HostPool> find_host_pool(const std::optional<os::Path>& hosts_file);

bool inside_lab();

Hosts hosts_in_zone(const Hosts& hosts, const std::string& zone);

// The regions that the zones' names give away: AWS's names and ids, and Google's names.
std::vector<std::string> regions_of(const std::vector<std::string>& zones);

}  // namespace shakedown::fleet
