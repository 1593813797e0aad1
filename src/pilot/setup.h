#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fleet/launcher.h"
#include "pilot/placements.h"
#include "records/run_directory.h"

namespace shakedown::pilot {

// A recipe with its hosts found: all that is settled before anything starts.
struct Setup {
  // These two hold secrets, and are never stored.
  Recipe recipe;
  Placements placements;
  // These two are what the run directory keeps.
  PilotPlan plan;
  FrozenInputs frozen;
  // Lower layers may end the pilot before the job.
  bool stop_early = false;
  // The host that the user has named as the one that the drill may hurt.
  std::optional<std::string> drill_confirmation;
};

Setup set_up(const Recipe& recipe, const std::optional<fleet::HostPool>& pool);

fleet::Launcher launcher_of(const Recipe& recipe);

}  // namespace shakedown::pilot
