#include "pilot/job_launcher.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "core/text.h"

namespace shakedown::pilot {
namespace {

std::optional<std::string> cure_for_lone_hosts(const JobLauncher& launcher,
                                               const std::string& command, const Placement& side) {
  static const RE2 one_host{R"(--standalone|--(?:nnodes|num[_-]machines|num_nodes)[ =]+1(?:\s|$))"};
  const bool is_told_one = RE2::PartialMatch(command, one_host);
  // srun may start one of the others on each host.
  if (launcher.name.starts_with("torch") || contains(command, "torchrun ")) {
    const bool is_told = contains(command, "--nnodes") || contains(command, "PET_NNODES") ||
                         side.env.contains("PET_NNODES");
    if (is_told && !is_told_one) return std::nullopt;
    return "use --nnodes {hosts} --node-rank {node_rank} --master-addr {master_addr} "
           "--master-port {master_port}, and no --standalone";
  }
  // A configuration file may name the machines, but cannot know this run's address or ranks.
  if (contains(command, "accelerate launch") &&
      (is_told_one || !(contains(command, "machine_rank") || contains(command, "machine-rank")))) {
    return "use --num_machines {hosts} --machine_rank {node_rank} --num_processes {world_size} "
           "--main_process_ip {master_addr} --main_process_port {master_port}";
  }
  if (launcher.name == "deepspeed" && is_told_one)
    return "use --hostfile {hostfile}, without --num_nodes 1";
  return std::nullopt;
}

}  // namespace

std::optional<JobLauncher> launcher_in(const std::string& command) {
  // After a flag, such a word is its value.
  static const RE2 launcher{
      R"((?:^\s*|[;&|(\n]\s*|\b(?:exec|run|time|env|\w+=\S*) +|-m +)(?:\S*/)?)"
      R"((srun|mpirun|mpiexec|deepspeed|torchrun|torch\.distributed\.(?:run|launch)|)"
      R"(accelerate launch)\s)"};
  std::string name;
  if (!RE2::PartialMatch(command, launcher, &name)) return std::nullopt;
  const bool is_by_host = name.starts_with("torch") || name.starts_with("accelerate") ||
                          (name == "deepspeed" && contains(command, "--no_ssh"));
  return JobLauncher{name, is_by_host ? "host" : "job"};
}

std::vector<std::string> launcher_warnings(const job::JobSpec& job, const Placement& side) {
  const auto* command = std::get_if<std::string>(&job.work);
  const auto launcher = command != nullptr ? launcher_in(*command) : std::nullopt;
  if (!launcher) return {};
  std::vector<std::string> warnings;
  const std::size_t hosts = side.hosts.size();
  if (const auto cure = hosts > 1 ? cure_for_lone_hosts(*launcher, *command, side) : std::nullopt) {
    warnings.push_back(fmt::format(
        "the job's launcher is not told of the other hosts, so each host would train alone and no "
        "network be tested; {}",
        *cure));
  }
  if (job.per == job::Per::job) return warnings;
  const std::size_t starts =
      job.per == job::Per::slot ? static_cast<std::size_t>(total_slots(side.hosts)) : hosts;
  if (starts > (launcher->per == "host" ? hosts : 1)) {
    warnings.push_back(fmt::format(
        R"({} starts ranks of its own, but would be started {} times on {}; set job.per = "{}")",
        launcher->name, starts, counted(hosts, "host"), launcher->per));
  }
  return warnings;
}

}  // namespace shakedown::pilot
