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

}  // namespace shakedown::agent
