#pragma once

#include <map>

#include "records/signals.h"
#include "stages/monitor/timeline/timed_steps.h"

namespace shakedown::monitor {

using SignalKey = std::pair<Signal, std::optional<std::string>>;

// An equal slice of some logs that are laid end to end.
struct TimeColumn {
  // The log that holds most of it.
  const MonitorLog* log = nullptr;
  std::map<SignalKey, SignalLevel> levels;
  // Of the steps that run in it.
  std::optional<TimedStep> slowest_step;
  double mean_step_s = 0;
};

struct TimeColumns {
  double width_s = 0;
  std::vector<TimeColumn> columns;
};

// No more than `most`, and none finer than the logs' bins.
TimeColumns cut_into_columns(const Evidence& evidence, const std::vector<const MonitorLog*>& logs,
                             std::size_t most);

}  // namespace shakedown::monitor
