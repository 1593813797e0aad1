#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pilot/setup.h"

namespace shakedown::pilot {

SHAKEDOWN_ENUM(DriftState, unchecked, unchanged, changed)

struct DriftTopic {
  std::string name;
  DriftState state = DriftState::unchecked;
  std::vector<std::string> changes;
  // What could not be compared, and how to have it compared.
  std::vector<std::string> unchecked;
};
SHAKEDOWN_FIELDS(DriftTopic, name, state, changes, unchecked)

struct Drift {
  // A measurement no longer stands for the recipe.
  bool stale = false;
  // The measurements may stand, and the verdict not.
  bool policy_changed = false;
  std::vector<std::string> changed;
  std::vector<std::string> unchecked;
  // In the order in which they run.
  std::vector<std::string> rerun;
  std::vector<DriftTopic> topics;
  // When the last run of the job started, in UTC.
  std::optional<std::string> measured_at;
};
SHAKEDOWN_FIELDS(Drift, stale, policy_changed, changed, unchecked, rerun, topics, measured_at)

// What is known today.
struct Present {
  Setup setup;
  // False away from the cluster, where only the recipe's own words can be compared.
  bool hosts_are_known = false;
  std::optional<JobProfile> profile;
  std::optional<PreflightResult> hosts;
};

Drift drift_since(const Evidence& pilot, const FrozenInputs& frozen, const Present& present);

}  // namespace shakedown::pilot
