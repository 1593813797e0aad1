#include <fmt/format.h>

#include <algorithm>

#include "core/distribution.h"
#include "core/text.h"
#include "formats/trace/trace_reader.h"
#include "job/run.h"
#include "os/progress.h"
#include "pilot/schedule.h"
#include "pilot/stage.h"
#include "stages/monitor/monitor.h"
#include "stages/monitor/stage.h"
#include "stages/storage/stage.h"
#include "verdict/cause/cause.h"
#include "verdict/judge.h"

namespace shakedown::pilot {
namespace {

// It warns of an unhealthy baseline. Only with --stop-early can it stop the pilot.
std::optional<Gate> early_gate(const Setup& setup, const Evidence& evidence) {
  for (const HostDoubt& doubt : verdict::host_doubts(evidence)) {
    if (!doubt.is_certain || doubt.placement != baseline_name) continue;
    os::progress::warn("in the baseline, " + doubt.text +
                       "; the job's runs can still reject the candidate, but cannot accept it");
  }
  if (!setup.stop_early || !evidence.runs.empty()) return std::nullopt;
  const auto* replay = std::get_if<collective::ReplaySpec>(&setup.recipe.job.spec.work);
  Evidence known = evidence;
  if (const auto& profile = setup.recipe.job.profile) known.profiles.push_back(*profile);
  // A replay's checkpoints lengthen both sides' steps by a time that no sweep shows.
  const bool is_plain_replay = replay != nullptr && replay->checkpoint_every == 0;
  std::optional<Gate> gate = verdict::rule_out_early(
      known, is_plain_replay ? std::optional(replay->compute_s) : std::nullopt);
  if (!gate)
    os::progress::note("the stages before the job do not rule the candidate out, so the job runs");
  return gate;
}

// Says at once what in a side's first run will keep the pilot from accepting.
void warn_of_first_run(const JobRun& run, const Placement& side, const Policy& policy) {
  const std::vector<StepRecord>& records = run.log.records;
  if (run.repetition != 1 || records.empty() || !run.log.failures.empty()) return;
  const auto warn = [&](const std::string& why) {
    os::progress::warn(fmt::format("the pilot cannot accept with runs like the {}'s first: {}",
                                   run.placement, why));
  };
  if (run.hosts_exchanged_data == false) {
    warn("its hosts exchanged no data while it stepped; start it as one job across all of them");
  }
  const auto is_set = [&](const char* name) {
    return side.settings.contains(name) || run.log.settings.contains(name);
  };
  const bool has_samples = records.back().samples || is_set(setting::global_batch);
  const bool has_tokens =
      records.back().tokens || (has_samples && is_set(setting::sequence_length));
  if ((policy.min_tokens_per_s && !has_tokens) || (policy.min_samples_per_s && !has_samples)) {
    warn(
        "the target counts work that its log does not; set settings.global_batch and "
        "settings.sequence_length, or print the step CSV");
  }
  const std::size_t measured = records.size() - std::min(run.warmup_records, records.size());
  if (run.log.end != RunEnd::window && measured < fewest_samples_for_p95 &&
      std::ranges::count(policy.allow, "p95") == 0) {
    warn(fmt::format("it ended after {}, and a p95 needs {}; let the job run longer",
                     counted(measured, "measured step"), fewest_samples_for_p95));
  }
}

const std::string socket_control_name = "socket-control";

bool socket_control_is_due(const Setup& setup, const Evidence& evidence) {
  return setup.recipe.transport.socket_control && !evidence.socket_control &&
         std::ranges::count(evidence.skipped, socket_control_name, &SkippedStage::stage) == 0;
}

// The baseline's hosts, with NCCL on sockets as the candidate has it.
Placement socket_control_placement(const Placements& placements) {
  Placement control = placements.baseline.value();
  control.name = socket_control_name;
  control.env["NCCL_NET"] = "Socket";
  for (const auto& [name, value] : placements.candidate.env) {
    if (name.starts_with("NCCL_SOCKET_") || name == "NCCL_NSOCKS_PERTHREAD")
      control.env[name] = value;
  }
  return control;
}

job::JobResult run_watched_job(const Setup& setup, fleet::Fleet& fleet, RunDirectory& directory,
                               const std::string& stage, const Placement& side, int repetition,
                               const os::Path& output) {
  std::optional<monitor::Monitor> monitor;
  if (const auto options = setup.options.find<monitor::MonitorOptions>())
    monitor.emplace(fleet, side.hosts, *options);
  traffic::TrafficWatch traffic{fleet, side.hosts};
  job::JobResult result = storage::run_beside_storage_traffic(setup, fleet, side, [&] {
    return job::run_job(fleet, setup.recipe.job.spec, side, repetition, output);
  });
  // Before the run is recorded, so that no run lacks its log.
  if (monitor) directory.add(monitor->finish(stage, &result));
  std::vector<traffic::PeerRule> peers = setup.recipe.cost.peers;
  if (result.master_port) peers.push_back({.port = result.master_port, .purpose = "rendezvous"});
  result.run.traffic = traffic.finish(peers);
  result.run.hosts_exchanged_data = traffic.hosts_exchanged_data(result);
  check_run_order(setup, fleet, side, output, result);
  return result;
}

// It comes last, so that it can neither delay nor spoil the verdict's runs.
void run_socket_control(const Setup& setup, fleet::Fleet& fleet, RunDirectory& directory) {
  const std::vector<JobRun>& runs = directory.evidence().runs;
  double needed_s = runs.empty() ? 0 : runs.back().duration_s;
  for (const JobRun& run : runs) needed_s += run.duration_s;
  const std::optional<Seconds>& budget = setup.recipe.job.budget;
  if (budget && needed_s > budget->count()) {
    directory.add(SkippedStage{socket_control_name, "job.budget leaves no time for it"});
  } else if (const auto lost = gate_for_lost_hosts("job", setup, fleet)) {
    directory.add(SkippedStage{socket_control_name, lost->cause});
  } else {
    directory.add_socket_control(run_watched_job(setup, fleet, directory, socket_control_name,
                                                 socket_control_placement(setup.placements), 1,
                                                 directory.new_output_file(socket_control_name, 1))
                                     .run);
  }
}

std::optional<Gate> run_job_stage(const Setup& setup, fleet::Fleet& fleet,
                                  RunDirectory& directory) {
  const Evidence& evidence = directory.evidence();
  const std::optional<Seconds>& budget = setup.recipe.job.budget;
  if (const auto& profile = setup.recipe.job.profile) directory.add(*profile);
  const auto zone_try = [&] { return try_zones(setup, fleet, directory); };
  if (auto gate = monitor::run_monitored("zone try", setup, fleet, directory, zone_try))
    return gate;
  while (const std::optional<NextRun> next = next_run(evidence, budget)) {
    os::Path output;
    const Placement& side = side_named(setup, next->placement);
    const auto outcome = run_unspoiled(setup, fleet, side, [&] {
      output = directory.new_output_file(next->placement, next->repetition);
      return run_watched_job(setup, fleet, directory, "job", side, next->repetition, output);
    });
    if (const Gate* gate = std::get_if<Gate>(&outcome)) return *gate;
    const auto& result = std::get<job::JobResult>(outcome);
    if (auto gate = gate_after_run("job", setup, result, output, directory)) return gate;
    const StepLog& log = result.run.log;
    if (!result.traces.empty()) directory.add(formats::profile_of(result.traces, next->placement));
    directory.add(result.run);
    os::progress::note(
        fmt::format("job: {} run {} of {} took {}{}", next->placement, next->repetition, next->look,
                    format_duration(Seconds{result.run.duration_s}),
                    log.failures.empty() ? "" : " and failed: " + log.failures.front().text));
    // An acceptance only wants the job to run.
    if (setup.recipe.purpose == Purpose::pilot)
      warn_of_first_run(result.run, side, setup.plan.policy);
  }
  // A pilot that was killed in the control comes by here again.
  const bool is_noted =
      std::ranges::count(evidence.skipped, "added runs", &SkippedStage::stage) > 0;
  if (const auto why = why_no_more_runs(evidence, budget); why && !is_noted)
    directory.add(SkippedStage{"added runs", *why});
  if (socket_control_is_due(setup, evidence)) run_socket_control(setup, fleet, directory);
  return std::nullopt;
}

stage::Preview preview_job_stage(const Setup& setup) {
  const std::vector<int>& looks = setup.plan.looks;
  const std::vector<Placement> sides = setup.placements.sides();
  const std::size_t runs = static_cast<std::size_t>(looks.front()) * sides.size();
  stage::Preview preview{.work = counted(runs, "run")};
  if (looks.size() > 1)
    preview.work += fmt::format(", and up to {} if undecided",
                                static_cast<std::size_t>(looks.back()) * sides.size());
  const bool has_control = setup.recipe.transport.socket_control;
  if (has_control) preview.work += ", then a control on sockets";
  if (const auto time = expected_run_time(setup.recipe.job))
    preview.time = *time * static_cast<double>(runs + (has_control ? 1 : 0));
  for (const Placement& side : sides) {
    for (const std::string& line : job::job_launch_lines(setup.recipe.job.spec, side)) {
      preview.launch_lines.push_back(side.name + " " + line);
    }
  }
  return preview;
}

}  // namespace

stage::Stage job_stage(const Setup& setup) {
  return {.name = "job",
          .is_finished =
              [&](const auto&, const Evidence& evidence) {
                return !next_run(evidence, setup.recipe.job.budget) &&
                       !socket_control_is_due(setup, evidence);
              },
          .gate_before = [&](const Evidence& evidence) { return early_gate(setup, evidence); },
          .run = [&](const auto&, fleet::Fleet& fleet,
                     RunDirectory& directory) { return run_job_stage(setup, fleet, directory); },
          .preview = [&](const auto&) { return preview_job_stage(setup); },
          // Each run has a log and a count of its own.
          .watching = {.monitor = false, .traffic = false}};
}

}  // namespace shakedown::pilot
