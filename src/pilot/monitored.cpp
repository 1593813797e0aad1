#include "pilot/monitored.h"

#include "stages/monitor/monitor.h"

namespace shakedown::pilot {
namespace {

// `net` times idle round trips of its own.
constexpr Seconds probe_interval_beside_net{1};

}  // namespace

std::optional<Gate> run_monitored(const std::string& stage, const Setup& setup, fleet::Fleet& fleet,
                                  RunDirectory& directory,
                                  const std::function<std::optional<Gate>()>& work) {
  if (!setup.recipe.monitor) return work();
  monitor::MonitorOptions options = *setup.recipe.monitor;
  if (stage == "net" && options.probe_interval)
    options.probe_interval = std::max(*options.probe_interval, probe_interval_beside_net);
  monitor::Monitor monitor{fleet, setup.placements.hosts(), options};
  std::optional<Gate> gate = work();
  // Work that turned out to be done already must not take the place of its own log.
  const MonitorLog log = monitor.finish(stage);
  if (log.duration_s >= options.interval.count()) directory.add(log);
  return gate;
}

}  // namespace shakedown::pilot
