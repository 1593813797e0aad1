#pragma once

#include <vector>

#include "fleet/launcher.h"
#include "stage/stage.h"
#include "stages/traffic/traffic.h"

namespace shakedown::stages {

// A list of stages, and what running them takes besides their context.
struct Arrangement {
  std::vector<stage::Stage> stages;
  fleet::Launcher launcher;
  fleet::FleetOptions fleet_options;
  // What traffic to other addresses than the hosts' is for.
  std::vector<traffic::PeerRule> peers;
};

// Runs the stages that `directory` does not hold yet, in order, up to the first gate. It records
// that gate, each stage that is skipped, and what the hosts did meanwhile. No host is reached
// unless a stage needs it.
void climb(const Arrangement& arrangement, const stage::Context& context, RunDirectory& directory);

}  // namespace shakedown::stages
