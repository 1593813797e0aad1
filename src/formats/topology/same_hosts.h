#pragma once

#include <string>
#include <vector>

#include "formats/topology/topology_file.h"

namespace shakedown::formats {

struct FiledMention {
  const TopologyFile* file;
  const HostMention* mention;
  // In lower case: its name, and those of its other names that no other host of its format has.
  std::vector<std::string> names;

  Location where() const { return {file->name, mention->line}; }
};

// All that is said of one host: at most one mention for each format, in the formats' order.
using SameHost = std::vector<FiledMention>;

// Matches mentions that share a name, an id or an address. The hosts come in the order of their
// first mentions, and point into `files`. Refuses a host that one format gives twice.
std::vector<SameHost> match_same_hosts(const std::vector<TopologyFile>& files);

}  // namespace shakedown::formats
