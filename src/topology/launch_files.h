#pragma once

#include <string>
#include <vector>

#include "topology/place.h"

// The files that make a launcher keep an order.
namespace shakedown::topology {

struct LaunchFile {
  // Its key in the JSON answer, such as "mpi_hostfile".
  std::string kind;
  std::string path;
  std::string content;
  // A shell line that ends in COMMAND, or a setting. Empty for a file that no launcher reads.
  std::string launch_line;
};

// Every file for `result`, as it belongs in `folder`.
std::vector<LaunchFile> launch_files(const Topology& topology, const PlaceResult& result,
                                     const std::string& folder);

}  // namespace shakedown::topology
