#pragma once

#include <vector>

#include "models/faults.h"
#include "models/worksheet.h"

namespace shakedown::models {

struct SparesQuestion {
  int hosts = 0;
  // Hosts that fail and are replaced as one, such as an UltraServer's.
  int hosts_per_unit = 1;
  double faults_per_1000_host_days = 0;
  Seconds repair{0};
  // The share of the time in which the spares must be enough.
  double confidence = 0;
  // Empty without a trace.
  std::vector<DownShares> draws;
  int zones = 1;
};

void plan_spares(const SparesQuestion& question, Worksheet& sheet);

}  // namespace shakedown::models
