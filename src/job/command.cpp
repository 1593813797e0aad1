#include "job/command.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "core/json.h"
#include "core/record_json.h"
#include "core/text.h"
#include "job/transport_gate.h"

namespace shakedown::job {
namespace {

using PlaceholderValues = std::map<std::string, std::string>;

const std::string job_hostfile_name = "hostfile";
const std::string slurm_hostfile_name = ".slurm_hostfile";

PlaceholderValues placeholder_values(const Placement& placement, const Rank& rank,
                                     const JobSite& site, const std::string& host_list) {
  return {{"hosts", std::to_string(placement.hosts.size())},
          {"host_list", host_list},
          {"hostfile", site.files.value_or(site.scratch) + "/" + job_hostfile_name},
          {"host", rank.host},
          {"slots", std::to_string(placement.hosts.at(rank.node_rank).slots)},
          {"world_size", std::to_string(total_slots(placement.hosts))},
          {"rank", std::to_string(rank.rank)},
          {"local_rank", std::to_string(rank.local_rank)},
          {"node_rank", std::to_string(rank.node_rank)},
          {"master_addr", placement.hosts.front().reach_at()},
          {"master_port", site.master_port},
          {"scratch", site.scratch},
          {"placement", placement.name},
          {"repetition", site.repetition}};
}

std::string fill_placeholders(std::string_view text, const PlaceholderValues& values,
                              bool for_shell) {
  return replace_braces(text,
                        [&](const std::string& name, char quote) -> std::optional<std::string> {
                          if (!values.contains(name)) return {};
                          const std::string& value = values.at(name);
                          const std::string word = for_shell ? shell_quote(value) : value;
                          return word == value || quote == '\0' ? word : quote + word + quote;
                        });
}

Environment job_environment(const PlaceholderValues& values, const Environment& declared) {
  static const std::map<std::string, std::string> placeholder_of = {
      {"RANK", "rank"},
      {"LOCAL_RANK", "local_rank"},
      {"GROUP_RANK", "node_rank"},
      {"NODE_RANK", "node_rank"},
      {"GROUP_WORLD_SIZE", "hosts"},
      {"WORLD_SIZE", "world_size"},
      {"LOCAL_WORLD_SIZE", "slots"},
      {"MASTER_ADDR", "master_addr"},
      {"MASTER_PORT", "master_port"},
      {"SHAKEDOWN_SCRATCH", "scratch"},
      {"SHAKEDOWN_PLACEMENT", "placement"},
      {"SHAKEDOWN_REPETITION", "repetition"}};
  // Python holds back output to a pipe, and the agent's clock would then time the buffer.
  Environment env = {{"PYTHONUNBUFFERED", "1"}};
  env.merge(nccl_log_environment(declared));
  for (const auto& [variable, name] : placeholder_of) env[variable] = values.at(name);
  for (const auto& [variable, value] : declared) {
    env[variable] = fill_placeholders(value, values, false);
  }
  return env;
}

}  // namespace

std::string replace_braces(std::string_view text, const BraceFiller& fill) {
  std::string filled;
  char quote = '\0';
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const std::size_t close = c == '{' && !filled.ends_with('$') ? text.find('}', i) : text.npos;
    if (const auto value = close == text.npos
                               ? std::nullopt
                               : fill(std::string(text.substr(i + 1, close - i - 1)), quote)) {
      filled += *value;
      i = close;
      continue;
    }
    filled += c;
    if (c == '\\' && quote != '\'' && i + 1 < text.size()) {
      filled += text[++i];
    } else if (c == quote) {
      quote = '\0';
    } else if (quote == '\0' && (c == '\'' || c == '"')) {
      quote = c;
    }
  }
  return filled;
}

const std::vector<std::string>& job_placeholders() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> keys;
    for (const auto& [name, value] : placeholder_values({.hosts = {Host{}}}, {}, {}, "")) {
      keys.push_back(name);
    }
    return keys;
  }();
  return names;
}

std::vector<JobProcess> job_processes(const std::string& command, Per per,
                                      const Placement& placement, const JobSite& site) {
  const std::string host_list = join(names_of(placement.hosts), ",");
  std::vector<JobProcess> processes;
  for (const Rank& rank : rank_map_of(placement.hosts)) {
    if ((per == Per::host && rank.local_rank > 0) || (per == Per::job && rank.rank > 0)) continue;
    PlaceholderValues values = placeholder_values(placement, rank, site, host_list);
    for (const auto& [name, value] : placement.env) {
      if (name.starts_with(own_placeholder_prefix))
        values.emplace(name.substr(own_placeholder_prefix.size()), value);
    }
    processes.push_back({.host = rank.host,
                         .label = per == Per::slot ? fmt::format("rank {}", rank.rank) : "the job",
                         .shell_line = fill_placeholders(command, values, true),
                         .env = job_environment(values, placement.env)});
  }
  // A bare srun would take the whole allocation, with the other side's hosts, in Slurm's own order.
  if (per == Per::job && !contains(command, "{hostfile}") && !contains(command, "{host_list}")) {
    processes.at(0).env.try_emplace("SLURM_HOSTFILE",
                                    site.files.value_or(site.scratch) + "/" + slurm_hostfile_name);
  }
  return processes;
}

std::map<std::string, std::string> job_files(const std::string& command, Per per,
                                             const Hosts& hosts) {
  std::map<std::string, std::string> files;
  if (per == Per::job && !command.empty()) {
    // The real srun starts a task for each line, whatever its options say.
    const std::string words = replace_all(command, "=", " ") + " ";
    const bool by_host = contains(words, "--ntasks-per-node 1 ") || contains(words, "torchrun");
    for (const Rank& rank : rank_map_of(hosts)) {
      if (!by_host || rank.local_rank == 0) files[slurm_hostfile_name] += rank.host + "\n";
    }
  }
  if (!contains(command, "{hostfile}")) return files;
  for (const Host& host : hosts) {
    files[job_hostfile_name] += fmt::format("{} slots={}\n", host.name, host.slots);
  }
  return files;
}

void narrow_slurm_allocation(fleet::Fleet& fleet, const Hosts& hosts, const std::string& files,
                             JobProcess& process) {
  Json request = {
      {"hosts", hosts}, {"folder", files}, {"hostfile", files + "/" + slurm_hostfile_name}};
  if (process.env.contains("PATH")) request["path"] = process.env.at("PATH");
  Environment narrowed = fleet.call(process.host, "narrow_allocation", request);
  if (narrowed.contains("PATH")) {
    process.env.erase("PATH");
    static const RE2 srun_by_path{R"(((?:^|[\s;&|(]))/[\w./+-]*/srun(\s))"};
    RE2::GlobalReplace(&process.shell_line, srun_by_path, R"(\1srun\2)");
  }
  process.env.merge(narrowed);
}

}  // namespace shakedown::job
