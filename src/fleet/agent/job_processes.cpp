#include "fleet/agent/job_processes.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/text.h"
#include "os/files.h"

namespace shakedown::agent {
namespace {

constexpr int looks_at_a_stranger = 3;
// Some containers make their /proc/loadavg up, so its silence is not trusted for long.
constexpr int quiet_looks_to_a_search = 8;
constexpr std::array<std::string_view, 6> rank_variable_names = {
    "TORCHELASTIC_RUN_ID", "OMPI_COMM_WORLD_RANK", "PMI_RANK",
    "PMIX_RANK",           "SLURM_PROCID",         "CROSS_RANK"};

}  // namespace

std::optional<JobProcessFinder::Sighting> JobProcessFinder::look_at(pid_t id) const {
  Sighting seen{.process = {.id = id}};
  const std::vector<std::string> stat = process_stat_fields(id, &seen.process.name);
  if (!os::is_living(stat)) return {};
  seen.process.state = stat[0][0];
  seen.process.parent = static_cast<pid_t>(parse_integer(stat[1]).value_or(0));
  seen.process.is_keeper = seen.process.parent == ::getpid();
  const std::string variables = os::read_file(fmt::format("/proc/{}/environ", id)).value_or("");
  std::vector<std::string> of_rank;
  for (const std::string_view entry : split(variables, '\0')) {
    const std::string_view name = entry.substr(0, entry.find('='));
    if (name.size() == entry.size()) continue;
    if (std::ranges::count(rank_variable_names, name) > 0) of_rank.emplace_back(entry);
    if (std::ranges::count(job_mark_variables, name) > 0) {
      seen.belongs = seen.belongs || entry.substr(name.size() + 1).starts_with(mark_);
    }
  }
  std::ranges::sort(of_rank);
  seen.rank_variables = join(of_rank, " ");
  return seen;
}

std::vector<MarkedProcess> JobProcessFinder::find() {
  const std::string load = os::read_file("/proc/loadavg").value_or("");
  const std::string newest_id = load.substr(load.rfind(' ') + 1);
  quiet_looks_ = std::exchange(newest_id_, newest_id) == newest_id ? quiet_looks_ + 1 : 0;
  if (quiet_looks_ < looks_at_a_stranger || quiet_looks_ % quiet_looks_to_a_search == 0 ||
      !refresh_found()) {
    found_ = search();
  }
  return found_;
}

bool JobProcessFinder::refresh_found() {
  for (MarkedProcess& process : found_) {
    std::string name;
    const std::vector<std::string> stat = process_stat_fields(process.id, &name);
    if (!os::is_living(stat) || name != process.name) return false;
    process.state = stat[0][0];
  }
  return true;
}

std::vector<MarkedProcess> JobProcessFinder::search() {
  std::map<pid_t, Sighting> seen;
  std::map<pid_t, int> strangers;
  for (const pid_t id : all_process_ids()) {
    const int looks = strangers_.contains(id) ? strangers_.at(id) : 0;
    strangers[id] = std::min(looks + 1, looks_at_a_stranger);
    if (looks == looks_at_a_stranger || id == ::getpid()) continue;
    if (std::optional<Sighting> sighting = look_at(id)) seen[id] = std::move(*sighting);
  }
  const auto member_above = [&](const Sighting& child) -> const Sighting* {
    const auto parent = seen.find(child.process.parent);
    return parent != seen.end() && parent->second.belongs ? &parent->second : nullptr;
  };
  for (bool grew = true; std::exchange(grew, false);) {
    for (auto& [id, sighting] : seen) {
      if (!sighting.belongs && member_above(sighting) != nullptr) grew = sighting.belongs = true;
    }
  }
  std::vector<MarkedProcess> found;
  for (const auto& [id, sighting] : seen) {
    if (!sighting.belongs) continue;
    strangers.erase(id);
    const Sighting* parent = member_above(sighting);
    MarkedProcess& process = found.emplace_back(sighting.process);
    process.is_rank = !process.is_keeper && !sighting.rank_variables.empty() &&
                      (parent == nullptr || parent->rank_variables != sighting.rank_variables);
  }
  strangers_ = std::move(strangers);
  return found;
}

std::vector<MarkedProcess> find_job_processes(const std::string& mark) {
  return JobProcessFinder{mark}.find();
}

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

}  // namespace shakedown::agent
