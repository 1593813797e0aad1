#include "stages/preflight/stage.h"

#include <algorithm>

#include "core/text.h"
#include "os/progress.h"
#include "stages/preflight/commands.h"
#include "stages/preflight/health/judge.h"
#include "stages/preflight/host/checks.h"
#include "stages/preflight/measure.h"
#include "stages/preflight/options.h"
#include "stages/preflight/table.h"

namespace shakedown::preflight {
namespace {

std::any read_preflight_options(const std::optional<OptionValue>& table) {
  return read_preflight_table(table).value_or(PreflightOptions{});
}

agent::Tasks preflight_tasks() {
  return {{"read_clock", read_clock}, {"run_tool", run_tool}, {"survey_host", survey_host}};
}

bool preflight_is_finished(const stage::Context&, const Evidence& evidence) {
  // The first release may have begun the pilot without this stage.
  if (!evidence.preflight) return !evidence.runs.empty();
  return hosts_in_state(*evidence.preflight, HealthState::fail).empty();
}

std::optional<Gate> gate_for_failed_hosts(const PreflightResult& result) {
  const std::vector<std::string> failed = hosts_in_state(result, HealthState::fail);
  if (failed.empty()) return std::nullopt;
  const HostHealth& first = *std::ranges::find(result.hosts, failed.front(), &HostHealth::name);
  const CheckResult& check =
      *std::ranges::find(first.checks, HealthState::fail, &CheckResult::state);
  std::string cause = "host " + first.name + " failed (" + why_host_failed(first) + ")";
  if (failed.size() > 1)
    cause += "; also failed: " + list_briefly({failed.begin() + 1, failed.end()});
  return stage::gate_from("preflight",
                          could_not_run(cause, check.next_step.value_or("repair the host")));
}

// The baseline's, where the candidate has none of them.
std::vector<std::string> hosts_of_another_job(const stage::Placements& placements) {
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

std::optional<Gate> run_preflight_stage(const stage::Context& context, fleet::Fleet& fleet,
                                        RunDirectory& directory) {
  PreflightOptions options = context.options.or_default<PreflightOptions>();
  options.env = stage::with_job_python(env_of_both_sides(context.placements), context.job.spec);
  options.is_acceptance = !context.stand_in;
  options.hosts_apart = hosts_of_another_job(context.placements);
  options.before_other_stages = true;
  const std::vector<HostOutput> output =
      collect_preflight(fleet, context.placements.hosts(), options);
  // On loopback and in the lab a slot is only a process, unless the machine has NVIDIA's tools.
  options.is_acceptance = options.is_acceptance || std::ranges::any_of(output, has_nvidia_tools);
  const PreflightResult result = judge_hosts(output, options);
  std::map<std::string, std::string> products;
  for (const HostOutput& host : output) {
    if (host.notes && host.notes->survey) products[host.host.name] = host.notes->survey->product;
  }
  directory.add_host_products(products);
  directory.add(result);
  for (const std::string& finding : preflight_findings(result, HealthState::warn)) {
    os::progress::warn(finding);
  }
  if (const auto unseen = hosts_in_state(result, HealthState::unchecked); !unseen.empty()) {
    os::progress::warn("the health of " + list_briefly(unseen) + " could not be checked");
  }
  return gate_for_failed_hosts(result);
}

stage::Preview preview_preflight_stage(const stage::Context& context) {
  const int level = context.options.or_default<PreflightOptions>().dcgm_level;
  // The first level takes no longer than the start-up that estimates leave out.
  const std::vector<double> dcgm_seconds = {0, 120, 900, 8100};
  return {.work = "the health of " + counted(context.placements.hosts().size(), "host"),
          .time = Seconds{dcgm_seconds.at(static_cast<std::size_t>(level - 1))}};
}

}  // namespace

stage::Stage preflight_stage() {
  return {.name = "preflight",
          .read_options = read_preflight_options,
          .is_finished = preflight_is_finished,
          .run = run_preflight_stage,
          .preview = preview_preflight_stage,
          .section = host_gate_section,
          .command = preflight_command,
          .host_tasks = preflight_tasks};
}

}  // namespace shakedown::preflight
