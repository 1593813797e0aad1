#include "fleet/agent/job_activity.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>

#include "core/text.h"
#include "os/clock.h"
#include "os/files.h"

namespace shakedown::agent {
namespace {

constexpr Seconds activity_window{2};

}  // namespace

ProcessCounters counters_of_process(pid_t id, bool main_threads_io) {
  const std::vector<std::string> stat = process_stat_fields(id);
  const auto field = [&](std::size_t at) {
    return at < stat.size() ? parse_integer(stat[at]).value_or(0) : 0;
  };
  const std::string thread = main_threads_io ? fmt::format("/task/{}", id) : "";
  const std::string io = os::read_file(fmt::format("/proc/{}{}/io", id, thread)).value_or("");
  const auto count = [&](std::string_view name) -> std::int64_t {
    for (const std::string_view line : split(io, '\n')) {
      if (line.starts_with(name)) return parse_integer(trim(line.substr(name.size()))).value_or(0);
    }
    return 0;
  };
  return {.processor_ticks = field(11) + field(12) + field(13) + field(14),
          .page_faults = field(7) + field(9),
          .bytes_read = count("rchar:"),
          .bytes_written = count("wchar:"),
          .writes = count("syscw:"),
          .has_threads = field(17) > 1,
          .wants_processor = !stat.empty() && stat[0] == "R"};
}

// The rates are well above those of a script that polls, starting `sleep` again and again.
Activity activity_between(const ProcessCounters& before, const ProcessCounters& after,
                          Seconds elapsed) {
  const auto rate = [&](std::int64_t ProcessCounters::*counter) {
    return static_cast<double>(after.*counter - before.*counter) / elapsed.count();
  };
  // Threads wake each other with writes of up to eight bytes.
  const double wake_ups = after.has_threads ? 8 * rate(&ProcessCounters::writes) : 0;
  if (rate(&ProcessCounters::bytes_written) > wake_ups) return Activity::at_work;
  if (rate(&ProcessCounters::bytes_read) > 1e6) return Activity::at_work;
  // A hundred ticks a second are one processor. On a crowded host it may have to wait for one.
  const double ticks = rate(&ProcessCounters::processor_ticks);
  if (ticks > 25) {
    return rate(&ProcessCounters::page_faults) > 500 ? Activity::at_work : Activity::busy;
  }
  const bool is_crowded_out = ticks > 2 && before.wants_processor && after.wants_processor;
  return is_crowded_out ? Activity::busy : Activity::idle;
}

std::optional<Activity> ActivityMeter::look(const std::vector<MarkedProcess>& processes) {
  const Seconds now = os::steady_now();
  if (measured_at_ && now - *measured_at_ < activity_window) return std::nullopt;
  const Seconds elapsed = now - measured_at_.value_or(now - activity_window);
  measured_at_ = now;
  std::map<pid_t, ProcessCounters> earlier = std::exchange(counters_, {});
  Activity most = Activity::idle;
  for (const MarkedProcess& process : processes) {
    // Weights & Biases goes on logging beside a job that hangs.
    if (process.is_keeper || process.name.starts_with("wandb")) continue;
    const ProcessCounters& counters = counters_[process.id] = counters_of_process(process.id);
    most = std::max(most, activity_between(earlier[process.id], counters, elapsed));
  }
  return most;
}

}  // namespace shakedown::agent
