#include "pilot/drill_setting.h"

#include <re2/re2.h>

#include <algorithm>
#include <numeric>

#include "pilot/drill_permit.h"
#include "pilot/rank_order.h"

namespace shakedown::pilot {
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
std::string prepare_drill_checkpoints(const Setup& setup, const DrillRecipe& drill,
                                      const std::string& scratch, job::JobSpec& job) {
  auto* replay = std::get_if<collective::ReplaySpec>(&job.work);
  if (replay == nullptr) {
    const std::string& supervised = setup.recipe.supervise.checkpoints.folder;
    return drill.checkpoints.value_or(
        supervised.starts_with("{scratch}")
            ? supervised
            : checkpoint_folder_in_command(std::get<std::string>(job.work)));
  }
  if (!replay_can_resume(setup) || !drill.needs_checkpoint) return "";
  if (replay->checkpoint_every == 0) {
    replay->checkpoint_every = static_cast<int>(drill.steady_steps);
    replay->checkpoint_bytes = token_checkpoint_bytes;
  }
  return replay->resume_folder.emplace(scratch + "/checkpoints");
}

}  // namespace

Hosts drill_spares(const Setup& setup, const Placement& side, const Host& victim) {
  const DrillRecipe& drill = setup.recipe.drill.value();
  const Hosts& known = setup.placements.known;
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

bool replay_can_resume(const Setup& setup) {
  return setup.plan.stand_in || !setup.recipe.job.spec.scratch.empty();
}

supervise::Assignment drill_assignment(const Setup& setup, const Placement& side,
                                       const std::string& scratch, const os::Path& out) {
  const Recipe& recipe = setup.recipe;
  const DrillRecipe& drill = recipe.drill.value();
  supervise::Assignment assignment{.launcher = launcher_of(recipe),
                                   .placement = side,
                                   .spares = drill_spares(setup, side, drill_victim(setup, side)),
                                   .layout = place_request_for(side, recipe.job),
                                   .job = recipe.job.spec,
                                   .scratch = scratch,
                                   .preflight = recipe.stages.or_default<PreflightOptions>(),
                                   .options = recipe.supervise,
                                   .out = out,
                                   .watch_only = drill.job_recovers};
  Hosts all = side.hosts;
  all.insert(all.end(), assignment.spares.begin(), assignment.spares.end());
  std::vector<std::string> warned_already;
  assignment.topology = HostSites(recipe.cluster.topology_files, warned_already).topology_of(all);

  assignment.layout.dp.reset();
  assignment.preflight.env = side.env;

  supervise::Options& options = assignment.options;
  if (!options.start_limit) options.start_limit = recipe.job.spec.start_limit;
  if (!options.hang_limit) options.hang_limit = recipe.job.spec.stall_limit;
  // The victim is healthy: it must give way to a spare all the same, and must not be drained.
  options.strikes = 1;
  if (drill.fault != "terminate") options.provider = {.kind = "none"};
  options.restart_when_slow = false;
  const topology::PlaceRequest& layout = assignment.layout;
  const std::int64_t replica =
      layout.tp.value_or(1) * layout.cp.value_or(1) * layout.pp.value_or(1);
  options.host_multiple = static_cast<int>(replica / std::gcd(replica, layout.gpus_per_host));
  options.notify.reset();
  options.prometheus_file.reset();
  options.checkpoints.durable.reset();
  options.checkpoints.deadline = {};
  options.checkpoints.folder = prepare_drill_checkpoints(setup, drill, scratch, assignment.job);
  return assignment;
}

}  // namespace shakedown::pilot
