#pragma once

#include <string>

#include "drill/options.h"
#include "supervise/supervisor.h"

namespace shakedown::drill {

// A drill on one side.
struct Drill {
  DrillOptions options;
  Host victim;
  // The side's job and spares, as the real run would have them.
  supervise::Assignment real;
  // The step replay can resume only from a folder that all hosts see.
  bool replay_can_resume = false;
};

// Those that the recipe lists, else a few `known` hosts in the victim's zone that the side leaves
// free.
Hosts spares_for(const DrillOptions& drill, const Hosts& known, const Placement& side,
                 const Host& victim);

// The real run's supervisor, kept away from its checkpoints, alerts and provider.
supervise::Assignment drill_assignment(const Drill& drill, const std::string& scratch,
                                       const os::Path& out);

}  // namespace shakedown::drill
