#pragma once

#include <optional>

#include "models/network.h"

namespace shakedown::models {

struct AllReduceQuestion {
  double size_bytes = 0;
  int hosts = 1;
  int gpus_per_host = 1;
  Fabric network;
  // Empty where `network` was fitted to a sweep, whose times include the part inside a host.
  std::optional<double> fast_link_bytes_per_s;
  int zones = 1;
  // Empty in one zone, and where `network` was fitted across zones.
  std::optional<ZoneLink> link;
  bool handshakes = false;
  // The factors that give the range.
  Range error;
};

void plan_all_reduce(const AllReduceQuestion& question, Worksheet& sheet);

}  // namespace shakedown::models
