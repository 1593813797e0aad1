#include "pilot/recipe_tables.h"

namespace shakedown::pilot {
namespace {

Seconds read_monitor_interval(const OptionValue& value, Seconds shortest) {
  constexpr Seconds longest{30};
  const Seconds interval = value.duration();
  if (interval >= shortest && interval <= longest) return interval;
  throw value.wrong(
      "is " + format_duration(interval),
      "give a time from " + format_duration(shortest) + " to " + format_duration(longest));
}

}  // namespace

std::optional<monitor::MonitorOptions> read_monitor_table(const std::optional<OptionValue>& table) {
  monitor::MonitorOptions options;
  if (!table) return options;
  table->allow_only({"enabled", "interval", "probe", "probe_interval", "gpus"});
  if (const auto interval = table->find("interval"))
    options.interval = read_monitor_interval(*interval, Seconds{0.05});
  if (const auto interval = table->find("probe_interval"))
    options.probe_interval = read_monitor_interval(*interval, Seconds{0.005});
  if (const auto probe = table->find("probe"); probe && !probe->boolean())
    options.probe_interval.reset();
  if (const auto gpus = table->find("gpus")) options.gpus = gpus->boolean();
  return stage_is_enabled(*table) ? std::optional(options) : std::nullopt;
}

}  // namespace shakedown::pilot
