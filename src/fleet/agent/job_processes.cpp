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

std::vector<pid_t> all_process_ids() {
  std::vector<pid_t> ids;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    if (const auto id = parse_integer(entry.path().filename().string())) {
      ids.push_back(static_cast<pid_t>(*id));
    }
  }
  return ids;
}

std::vector<std::string> process_stat_fields(pid_t id, std::string* name) {
  const std::string stat = os::read_file(fmt::format("/proc/{}/stat", id)).value_or("");
  const std::size_t open = stat.find('(');
  const std::size_t close = stat.rfind(')');
  if (open == std::string::npos || close == std::string::npos) return {};
  if (name != nullptr) *name = stat.substr(open + 1, close - open - 1);
  const auto fields = split_words(std::string_view(stat).substr(close + 1));
  return {fields.begin(), fields.end()};
}

std::optional<JobProcessFinder::Sighting> JobProcessFinder::look_at(pid_t id) const {
  constexpr std::size_t thread_count = 17;
  Sighting seen{.process = {.id = id}};
  const std::vector<std::string> stat = process_stat_fields(id, &seen.process.name);
  if (stat.size() <= thread_count || (stat[0] == "Z" && stat[thread_count] == "1")) return {};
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

std::optional<pid_t> find_rival_process(const std::string& folder, const std::string& mark) {
  const std::string same_folder = job_folder_variable + "=" + folder;
  const std::string own_mark = job_mark_variables.front() + "=" + mark;
  for (const pid_t id : all_process_ids()) {
    const std::string variables = os::read_file(fmt::format("/proc/{}/environ", id)).value_or("");
    bool saves_there = false;
    bool is_own = false;
    for (const std::string_view entry : split(variables, '\0')) {
      saves_there = saves_there || entry == same_folder;
      is_own = is_own || entry.starts_with(own_mark);
    }
    if (saves_there && !is_own) return id;
  }
  return std::nullopt;
}

}  // namespace shakedown::agent
