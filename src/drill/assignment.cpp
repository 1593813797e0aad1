#include "drill/assignment.h"

#include <re2/re2.h>

#include <algorithm>

namespace shakedown::drill {
namespace {

// One to take over, and one in case that fails its test.
constexpr std::size_t drill_spares_by_default = 2;
constexpr std::uint64_t token_checkpoint_bytes = 256U << 10U;

bool holds_host_named(const Hosts& hosts, const std::string& name) {
  return std::ranges::count(hosts, name, &Host::name) > 0;
}

std::string checkpoint_folder_in_command(const std::string& command) {
  static const RE2 after_flag{
      R"((?i:save|checkpoint|ckpt|output)[\w.-]*[= ]+["']?(\{scratch\}[\w./-]*))"};
  static const RE2 any_folder{R"((\{scratch\}[\w/-]*)(?:[^\w./-]|$))"};
  std::string folder = "{scratch}";
  if (RE2::PartialMatch(command, after_flag, &folder)) return folder;
  if (command.find("{scratch}") == command.rfind("{scratch}")) {
    RE2::PartialMatch(command, any_folder, &folder);
  }
  return folder;
}

// Returns where the job's checkpoints go, and has the step replay write and resume them.
std::string prepare_drill_checkpoints(const Drill& drill, const std::string& scratch,
                                      job::JobSpec& job) {
  auto* replay = std::get_if<collective::ReplaySpec>(&job.work);
  if (replay == nullptr) {
    const std::string& supervised = drill.real.options.checkpoints.folder;
    return drill.options.checkpoints.value_or(
        supervised.starts_with("{scratch}")
            ? supervised
            : checkpoint_folder_in_command(std::get<std::string>(job.work)));
  }
  if (!drill.replay_can_resume || !drill.options.needs_checkpoint) return "";
  if (replay->checkpoint_every == 0) {
    replay->checkpoint_every = static_cast<int>(drill.options.steady_steps);
    replay->checkpoint_bytes = token_checkpoint_bytes;
  }
  return replay->resume_folder.emplace(scratch + "/checkpoints");
}

}  // namespace

Hosts spares_for(const DrillOptions& drill, const Hosts& known, const Placement& side,
                 const Host& victim) {
  Hosts spares;
  if (drill.job_recovers) return spares;
  if (drill.spares) {
    for (const std::string& name : *drill.spares) {
      if (holds_host_named(side.hosts, name) || holds_host_named(spares, name)) continue;
      const auto host = std::ranges::find(known, name, &Host::name);
      spares.push_back(host == known.end() ? Host{.name = name, .slots = victim.slots} : *host);
    }
    return spares;
  }
  for (const Host& host : known) {
    if (spares.size() < drill_spares_by_default && host.zone == victim.zone &&
        host.slots == victim.slots && !holds_host_named(side.hosts, host.name)) {
      spares.push_back(host);
    }
  }
  return spares;
}

supervise::Assignment drill_assignment(const Drill& drill, const std::string& scratch,
                                       const os::Path& out) {
  supervise::Assignment assignment = drill.real;
  assignment.scratch = scratch;
  assignment.out = out;
  assignment.watch_only = drill.options.job_recovers;

  supervise::Options& options = assignment.options;
  if (!options.start_limit) options.start_limit = assignment.job.start_limit;
  // The victim is healthy: it must give way to a spare all the same, and must not be drained.
  options.strikes = 1;
  if (drill.options.fault != FaultKind::terminate)
    options.provider = {.kind = supervise::ProviderKind::none};
  options.restart_when_slow = false;
  options.notify.reset();
  options.prometheus_file.reset();
  options.checkpoints.durable = {};
  options.checkpoints.deadline = {};
  options.checkpoints.folder = prepare_drill_checkpoints(drill, scratch, assignment.job);
  return assignment;
}

}  // namespace shakedown::drill
