#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fleet/launcher.h"
#include "pilot/placements.h"
#include "records/run_directory.h"
#include "stage/context.h"

namespace shakedown::pilot {

// A recipe with its hosts found: all that is settled before anything starts.
struct Setup : stage::Context {
  // Like the context, it holds secrets and is never stored.
  Recipe recipe;
  // These two are what the run directory keeps.
  PilotPlan plan;
  FrozenInputs frozen;
  // Lower layers may end the pilot before the job.
  bool stop_early = false;
  drill::Permit permit;
  // Kept here, so that one fleet after another finds the same pods.
  std::shared_ptr<kubernetes::Pods> pods;
};

std::optional<fleet::HostPool> host_pool_of(const Recipe& recipe);
Setup set_up(const Recipe& recipe, const std::optional<fleet::HostPool>& pool);

fleet::Launcher launcher_of(const Recipe& recipe);

inline const Placement& side_named(const Setup& setup, const std::string& name) {
  return name == baseline_name ? setup.placements.baseline.value() : setup.placements.candidate;
}

}  // namespace shakedown::pilot
