#pragma once

#include <optional>

#include "core/units.h"
#include "options/setting.h"

namespace shakedown::monitor {

struct MonitorOptions {
  // Between two readings of a host's counters and GPUs.
  Seconds interval{0.25};
  // Between two datagrams of the round-trip probe. Nothing turns it off.
  std::optional<Seconds> probe_interval = Seconds{0.05};
  bool gpus = true;
};

SettingList settings_of(MonitorOptions& options);

}  // namespace shakedown::monitor
