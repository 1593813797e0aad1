#pragma once

#include <string>
#include <vector>

#include "cloud/aws.h"
#include "formats/topology/topology_file.h"

namespace shakedown::cloud {

// With neither, every instance of the region that has a topology.
struct InstanceChoice {
  std::vector<std::string> ids;
  std::vector<std::string> placement_groups;
};

// The replies of describe-instance-topology and describe-instances, for formats::join_topology.
std::vector<formats::TopologyFile> fetch_topology(const AwsOptions& options,
                                                  const InstanceChoice& choice);

}  // namespace shakedown::cloud
