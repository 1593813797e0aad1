#include <algorithm>

#include "core/text.h"
#include "os/progress.h"
#include "pilot/job_python.h"
#include "pilot/stage.h"
#include "stages/preflight/health/judge.h"
#include "stages/preflight/measure.h"
#include "stages/preflight/table.h"

namespace shakedown::pilot {
namespace {

std::optional<std::string> why_preflight_is_skipped(const Setup& setup) {
  if (!setup.recipe.preflight) return "the recipe turns it off";
  return std::nullopt;
}

bool preflight_is_finished(const Setup&, const Evidence& evidence) {
  // A release without this stage may have begun the pilot.
  if (!evidence.preflight) return !evidence.runs.empty();
  return preflight::hosts_in_state(*evidence.preflight, HealthState::fail).empty();
}

std::optional<Gate> gate_for_failed_hosts(const PreflightResult& result) {
  const std::vector<std::string> failed = preflight::hosts_in_state(result, HealthState::fail);
  if (failed.empty()) return std::nullopt;
  const HostHealth& first = *std::ranges::find(result.hosts, failed.front(), &HostHealth::name);
  const CheckResult& check =
      *std::ranges::find(first.checks, HealthState::fail, &CheckResult::state);
  std::string cause = "host " + first.name + " failed (" + preflight::why_host_failed(first) + ")";
  if (failed.size() > 1)
    cause += "; also failed: " + list_briefly({failed.begin() + 1, failed.end()});
  return gate_from("preflight", could_not_run(cause, check.next_step.value_or("repair the host")));
}

// The baseline's, where the candidate has none of them.
std::vector<std::string> hosts_of_another_job(const Placements& placements) {
  if (!placements.baseline) return {};
  const Hosts& baseline = placements.baseline->hosts;
  const bool is_apart =
      placements.hosts().size() == baseline.size() + placements.candidate.hosts.size();
  return is_apart ? names_of(baseline) : std::vector<std::string>{};
}

bool has_nvidia_tools(const HostOutput& host) {
  return std::ranges::any_of(host.tools, [](const ToolOutput& run) {
    return run.tool == host_tool::nvidia_smi && !run.missing;
  });
}

std::optional<Gate> run_preflight_stage(const Setup& setup, fleet::Fleet& fleet,
                                        RunDirectory& directory) {
  PreflightOptions options = setup.recipe.preflight.value();
  options.env = with_job_python(env_of_both_sides(setup.placements), setup.recipe);
  options.is_acceptance = !setup.plan.stand_in;
  options.hosts_apart = hosts_of_another_job(setup.placements);
  options.before_other_stages = true;
  const std::vector<HostOutput> output =
      preflight::collect_preflight(fleet, setup.placements.hosts(), options);
  // On loopback and in the lab a slot is only a process, unless the machine has NVIDIA's tools.
  options.is_acceptance = options.is_acceptance || std::ranges::any_of(output, has_nvidia_tools);
  const PreflightResult result = preflight::judge_hosts(output, options);
  std::map<std::string, std::string> products;
  for (const HostOutput& host : output) {
    if (host.notes && host.notes->survey) products[host.host.name] = host.notes->survey->product;
  }
  directory.add_host_products(products);
  directory.add(result);
  for (const std::string& finding : preflight::preflight_findings(result, HealthState::warn)) {
    os::progress::warn(finding);
  }
  if (const auto unseen = preflight::hosts_in_state(result, HealthState::unchecked);
      !unseen.empty()) {
    os::progress::warn("the health of " + list_briefly(unseen) + " could not be checked");
  }
  return gate_for_failed_hosts(result);
}

StagePreview preview_preflight_stage(const Setup& setup) {
  const int level = setup.recipe.preflight.value().dcgm_level;
  // The first level takes no longer than the start-up that estimates leave out.
  const std::vector<double> dcgm_seconds = {0, 120, 900, 8100};
  return {.work = "the health of " + counted(setup.placements.hosts().size(), "host"),
          .time = Seconds{dcgm_seconds.at(static_cast<std::size_t>(level - 1))}};
}

}  // namespace

Stage preflight_stage() {
  return {"preflight", why_preflight_is_skipped, preflight_is_finished, run_preflight_stage,
          preview_preflight_stage};
}

}  // namespace shakedown::pilot
