#pragma once

#include <string>

namespace shakedown::kubernetes {

// Why a host has no pod to run in.
struct PodFault {
  // Words to follow the host's name.
  std::string why;
  std::string next_step;
  // Otherwise it is the cluster's doing or ours, and says nothing of the node.
  bool is_the_nodes = false;
};

}  // namespace shakedown::kubernetes
