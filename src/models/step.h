#pragma once

#include <optional>
#include <vector>

#include "models/network.h"

namespace shakedown::models {

// `in_host` is the part of the data traffic that stays inside a host.
SHAKEDOWN_ENUM(Dimension, data, pipeline, tensor, in_host)

struct Traffic {
  Dimension dimension = Dimension::data;
  Transfer transfer;
  // In each step.
  double count = 1;
  // The share that computing can hide.
  double overlap = 0;
  // Set where it stays off the network.
  std::optional<Fabric> fast_link;
};

// One step of a job on some number of hosts.
struct Workload {
  double compute_s = 0;
  std::vector<Traffic> traffic;
};

struct StepSetting {
  Workload work;
  Fabric network;
  int zones = 1;
  // The dimension whose traffic crosses the zones.
  Dimension span = Dimension::data;
  // Needed for more than one zone.
  std::optional<ZoneLink> link;
  // What a host gets over TCP in its zone. A job that spans zones has sockets on all of its links.
  std::optional<double> socket_bytes_per_s;
};

// A pilot's step, to start from.
struct StepAnchor {
  StepSetting setting;
  double step_s = 0;
  Range runs_s;
  // The same job in one zone, where the anchor spans several.
  std::optional<double> one_zone_step_s;
  // The planned job's hosts for each of the pilot's.
  double growth = 1;
};

struct StepQuestion {
  StepSetting setting;
  // The user named setting.span; otherwise the faster one is taken.
  bool span_is_fixed = false;
  std::optional<StepAnchor> anchor;
};

// Gives the step's time in seconds.
Outlook plan_step(const StepQuestion& question, Worksheet& sheet);

}  // namespace shakedown::models
