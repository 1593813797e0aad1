#pragma once

#include <map>
#include <optional>
#include <string>

#include "options/setting.h"
#include "topology/place.h"

namespace shakedown::topology {

// What the user says of a job's parallelism, in [job.parallel] or by the flags of `place`.
struct JobShape {
  // By "tp", "cp", "pp", "dp" and "ep".
  std::map<std::string, int> sizes;
  DimensionOrder order = megatron_order();
  std::optional<double> dp_bytes;
  std::optional<double> pp_bytes;
};

SettingList settings_of(JobShape& shape);
PlaceRequest request_for(const JobShape& shape);

}  // namespace shakedown::topology
