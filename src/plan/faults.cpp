#include <fmt/format.h>

#include <utility>

#include "formats/fault_trace.h"
#include "formats/prefixed_document.h"
#include "models/pilot_facts.h"
#include "plan/sources.h"

namespace shakedown::plan {
namespace {

std::optional<collective::ReplaySpec> checkpointing_replay(const PlanInputs& inputs) {
  const std::optional<pilot::Recipe> recipe = recipe_of_run(inputs);
  const auto* replay =
      recipe ? std::get_if<collective::ReplaySpec>(&recipe->job.spec.work) : nullptr;
  if (replay == nullptr || replay->checkpoint_every == 0) return std::nullopt;
  return *replay;
}

double replay_checkpoint_bytes(const collective::ReplaySpec& replay, const Evidence& run) {
  return static_cast<double>(replay.checkpoint_bytes) * total_slots(run.plan.candidate.hosts);
}

std::optional<Found> staged_write_rate(const PlanInputs& inputs) {
  if (!inputs.run) return std::nullopt;
  for (const StorageResult& storage : inputs.run->storage) {
    if (storage.placement != candidate_name || !(storage.checkpoint_bytes_per_s > 0)) continue;
    return Found{storage.checkpoint_bytes_per_s.value_or(0),
                 fmt::format("the storage stage, {} ranks to {}", storage.ranks,
                             storage.stand_in.value_or(storage.directory))};
  }
  return std::nullopt;
}

// The job's own checkpoints say more than the storage stage.
std::optional<Found> measured_write_rate(const PlanInputs& inputs) {
  const std::optional<collective::ReplaySpec> replay = checkpointing_replay(inputs);
  if (!replay) return staged_write_rate(inputs);
  const auto pause_s = models::measured_checkpoint_pause_s(*inputs.run, replay->checkpoint_every);
  if (!pause_s) return staged_write_rate(inputs);
  return Found{replay_checkpoint_bytes(*replay, *inputs.run) / *pause_s,
               "the candidate's checkpoints"};
}

models::Mtbf read_mtbf(PlanInputs& inputs) {
  inputs.at_most_one_of(
      {"--mtbf", "--faults-per-1000-host-days", "--fault-trace", "--interruptions", "--journal"});
  if (const auto mtbf = inputs.find_time("--mtbf")) return {*mtbf};
  if (const auto count = inputs.find("--interruptions")) {
    return models::mtbf_of_count(*count, inputs.time("--observed"));
  }
  if (const std::optional<models::Mtbf> supervised = read_supervised_mtbf(inputs))
    return *supervised;
  const int hosts = inputs.count("--hosts", planned_hosts(inputs), "--mtbf");
  if (const std::optional<FleetTrace> fleet = read_fleet_trace(inputs, hosts)) {
    const models::Mtbf mtbf = models::mtbf_of_trace(fleet->trace, fleet->fleet_hosts, hosts);
    inputs.sheet.notes.emplace_back(
        "Faults of the trace that start together count as one interruption. The range's bounds are "
        "each at 95%, widened for bursts.");
    return mtbf;
  }
  const double rate =
      inputs.need("--faults-per-1000-host-days",
                  assumed(usual_faults_per_1000_host_days, "as in Llama 3's training"));
  return {1000 * models::day / rate / hosts};
}

}  // namespace

std::vector<PlanFlag> fault_flags() {
  using models::Unit;
  return {{"--hosts", Unit::count, plan_host_counts, "How many hosts the job runs on"},
          {"--faults-per-1000-host-days", Unit::number, {1e-3, 1e4}, "The fault rate, such as 4.2"},
          {"--fleet-hosts", Unit::count, plan_host_counts,
           "How many hosts the trace watched, with those that never failed"}};
}

Option fault_trace_option() {
  return {"--fault-trace", "FILE", "A fleet's faults, as fault_start and fault_end events"};
}

std::optional<FleetTrace> read_fleet_trace(PlanInputs& inputs, int hosts) {
  const std::optional<std::string> path = inputs.text("--fault-trace");
  if (!path) return std::nullopt;
  TextSource source = formats::open_document(*path);
  FleetTrace fleet{formats::read_fault_trace(source), inputs.count("--fleet-hosts")};
  const models::FaultSummary summary = models::summarise_faults(fleet.trace);
  if (std::cmp_less(fleet.fleet_hosts, summary.hosts_seen)) {
    throw bad_input({"--fleet-hosts"}, fmt::format("the trace names {} hosts", summary.hosts_seen),
                    "give at least that many: the whole fleet, with the hosts that never failed");
  }
  if (summary.span_s < 1) {
    throw bad_input({*path}, "its events span no time, so it gives no rate", "give a longer trace");
  }
  const double host_days = fleet.fleet_hosts * summary.span_s / models::day_s;
  inputs.traced_faults = {static_cast<double>(summary.faults) / host_days * 1000,
                          summary.mean_repair_s};
  inputs.note("trace_faults", "faults", models::Unit::count,
              {static_cast<double>(summary.faults), *path});
  inputs.note("trace_span_s", "in", models::Unit::seconds, {summary.span_s, *path});
  std::vector<std::string>& warnings = inputs.sheet.warnings;
  warnings.insert(warnings.end(), fleet.trace.warnings.begin(), fleet.trace.warnings.end());
  if (summary.faults < 30) warnings.emplace_back("a trace of under 30 faults says little");
  if (hosts > fleet.fleet_hosts) {
    warnings.emplace_back("the job is larger than the trace's fleet, so its faults are scaled up");
  }
  return fleet;
}

std::vector<PlanFlag> recovery_flags() {
  using models::Unit;
  return std::vector<PlanFlag>{
             {"--parameters", Unit::number, {1e3, 1e15}, "The model's parameters, such as 70e9"},
             {"--bytes-per-parameter", Unit::number, {0.1, 100}, "In a checkpoint", "16"},
             {"--size", Unit::bytes, plan_sizes, "A checkpoint's size, in place of --parameters"},
             {"--write-rate", Unit::bytes_per_s, plan_rates,
              "What all hosts together write, such as 20GB/s"},
             {"--write-time", Unit::seconds, plan_times, "One write, in place of --write-rate"},
             {"--async-stall", Unit::seconds, plan_times,
              "Checkpoints are asynchronous, and stop training only for this long"},
             {"--interval", Unit::seconds, plan_times,
              "Work between checkpoints (default: Daly's)"},
             {"--mtbf", Unit::seconds, {1, 3e9}, "Mean time between the job's interruptions"},
             {"--interruptions", Unit::count, {1, 1e6}, "How many the job had in --observed"},
             {"--observed", Unit::seconds, {60, 3e9}, "The time in which they were counted"},
             {"--restart", Unit::seconds, plan_waits,
              "From a fault to training again, without the image pull", "10min"},
             {"--image-pull", Unit::seconds, plan_waits, "For a new host to get the image", "0s"}} +
         fault_flags();
}

std::optional<double> read_checkpoint_size(PlanInputs& inputs) {
  inputs.at_most_one_of({"--parameters", "--size"});
  if (const auto parameters = inputs.find("--parameters")) {
    return *parameters * inputs.need("--bytes-per-parameter");
  }
  std::optional<Found> replayed;
  if (const std::optional<collective::ReplaySpec> replay = checkpointing_replay(inputs)) {
    replayed = given(replay_checkpoint_bytes(*replay, *inputs.run), "the recipe");
  }
  return inputs.find("--size", replayed);
}

Seconds read_write_time(PlanInputs& inputs, std::optional<Seconds> fallback) {
  inputs.at_most_one_of({"--write-rate", "--write-time"});
  if (const auto write = inputs.find_time("--write-time")) return *write;
  const std::optional<double> size_bytes = read_checkpoint_size(inputs);
  if (!size_bytes && fallback && !inputs.has("--write-rate")) {
    return inputs.time("--write-time", assumed(fallback->count(), "set with --write-time"));
  }
  if (!size_bytes) {
    throw bad_input({}, "the checkpoint's size is not known",
                    "give --parameters (such as 70e9) or --size, or else --write-time");
  }
  std::optional<Found> rate = measured_write_rate(inputs);
  if (inputs.has("--target-write")) {
    const Found needed = assumed(*size_bytes / inputs.need("--target-write"), "the target is met");
    rate = rate.value_or(needed);
  }
  return Seconds{*size_bytes / inputs.need("--write-rate", rate, "--write-time")};
}

models::Recovery read_recovery(PlanInputs& inputs, Seconds write) {
  const Seconds stall = inputs.find_time("--async-stall").value_or(write);
  if (stall > write) {
    throw bad_input({"--async-stall"}, "is longer than the whole write",
                    "give at most " + format_duration(write));
  }
  std::optional<Found> restart;
  std::optional<Found> image_pull;
  if (const auto drilled = inputs.run ? models::drilled_restart(*inputs.run) : std::nullopt) {
    restart = {drilled->restart_s,
               drilled->loaded_a_checkpoint
                   ? "the drill, at the pilot's size"
                   : "the drill, which loaded no checkpoint: a real restart takes longer"};
    if (drilled->image_pull_s) image_pull = {*drilled->image_pull_s, "the drill's new host"};
  }
  return {.write = write,
          .stall = stall,
          .mtbf = read_mtbf(inputs),
          .restart = inputs.time("--restart", restart),
          .image_pull = inputs.time("--image-pull", image_pull),
          .chosen_interval = inputs.find_time("--interval")};
}

}  // namespace shakedown::plan
