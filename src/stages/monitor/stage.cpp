#include "stages/monitor/stage.h"

#include <algorithm>

#include "stages/monitor/host/tasks.h"
#include "stages/monitor/monitor.h"

namespace shakedown::monitor {
namespace {

constexpr Seconds quiet_probe_interval{1};

Binding as_monitor_interval(Target<Seconds> target, Seconds shortest) {
  return {"TIME", [=](const OptionValue& value) {
            constexpr Seconds longest{30};
            const Seconds interval = value.duration();
            if (interval < shortest || interval > longest) {
              throw value.wrong("is " + format_duration(interval),
                                "give a time from " + format_duration(shortest) + " to " +
                                    format_duration(longest));
            }
            target.set(interval);
          }};
}

}  // namespace

SettingList settings_of(MonitorOptions& options) {
  const auto set_probe = [&options](const OptionValue& value) {
    if (!value.boolean()) options.probe_interval.reset();
  };
  return {{"interval", as_monitor_interval(options.interval, Seconds{0.05}),
           "Between two readings of a host's counters and GPUs"},
          {"probe_interval", as_monitor_interval(options.probe_interval, Seconds{0.005}),
           "Between two datagrams of the round-trip probe"},
          {"probe", {"", set_probe, "true"}, "Probe round trips"},
          {"gpus", as_switch(options.gpus), "Read the GPUs"}};
}

std::optional<Gate> run_monitored(const std::string& stage, const stage::Context& context,
                                  fleet::Fleet& fleet, RunDirectory& directory,
                                  const std::function<std::optional<Gate>()>& work,
                                  const stage::Watching& watching) {
  std::optional<MonitorOptions> options = context.options.find<MonitorOptions>();
  if (!options || !watching.monitor) return work();
  if (watching.quietly && options->probe_interval)
    options->probe_interval = std::max(*options->probe_interval, quiet_probe_interval);
  Monitor monitor{fleet, context.placements.hosts(), *options};
  std::optional<Gate> gate = work();
  // Work that turned out to be done already must not take the place of its own log.
  const MonitorLog log = monitor.finish(stage);
  if (log.duration_s >= options->interval.count()) directory.add(log);
  return gate;
}

stage::Stage monitor_stage() {
  return {.name = "monitor",
          .read_options = stage::read_settings<MonitorOptions>,
          .host_tasks = monitor_tasks};
}

}  // namespace shakedown::monitor
