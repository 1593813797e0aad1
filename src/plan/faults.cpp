#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "formats/fault_trace.h"
#include "formats/prefixed_document.h"
#include "plan/inputs.h"
#include "supervise/journal.h"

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

// The job's own checkpoints say more than the storage stage.
std::optional<Found> measured_write_rate(const PlanInputs& inputs) {
  if (!inputs.run) return std::nullopt;
  const Evidence& run = *inputs.run;
  if (const std::optional<collective::ReplaySpec> replay = checkpointing_replay(inputs)) {
    if (const auto pause_s = models::measured_checkpoint_pause_s(run, replay->checkpoint_every)) {
      return Found{replay_checkpoint_bytes(*replay, run) / *pause_s, "the candidate's checkpoints"};
    }
  }
  for (const StorageResult& storage : run.storage) {
    if (storage.placement != candidate_name || !(storage.checkpoint_bytes_per_s > 0)) continue;
    return Found{storage.checkpoint_bytes_per_s.value_or(0),
                 fmt::format("the storage stage, {} ranks to {}", storage.ranks,
                             storage.stand_in.value_or(storage.directory))};
  }
  return std::nullopt;
}

struct SupervisedFailures {
  int failures = 0;
  // Summed over the job's hosts, while it ran.
  double host_s = 0;
  // At its last start.
  int hosts = 0;
};

SupervisedFailures failures_in(const JournalEvents& journal) {
  SupervisedFailures seen;
  bool runs = false;
  double counted_until_s = 0;
  for (const JournalEvent& event : journal) {
    // Nobody watched between one supervisor's last word and the next one's first.
    if (event.event == EventKind::began) runs = false;
    if (runs) seen.host_s += seen.hosts * std::max(0.0, event.at_s - counted_until_s);
    counted_until_s = event.at_s;
    if (event.event == EventKind::started) {
      runs = true;
      seen.hosts = static_cast<int>(event.hosts.size());
    } else if (event.event == EventKind::stopped) {
      runs = false;
      if (event.is_failure()) ++seen.failures;
    }
  }
  return seen;
}

models::Mtbf supervised_mtbf(PlanInputs& inputs, const std::string& path) {
  const os::Path named = path;
  const bool names_file = named.filename() == "journal.jsonl";
  const SupervisedFailures seen =
      failures_in(supervise::read_journal(names_file ? named.parent_path() : named));
  if (seen.host_s <= 0) {
    throw bad_input({path}, "the job has not run yet, so its journal gives no rate",
                    "wait, or give --mtbf");
  }
  const Found supervised = given(seen.hosts, "the supervised job");
  const double hosts = inputs.need("--hosts", planned_hosts(inputs).value_or(supervised));
  inputs.note("journal_failures", "failures", Unit::count, {1.0 * seen.failures, path});
  inputs.note("journal_host_s", "time run, summed over hosts", Unit::seconds, {seen.host_s, path});
  inputs.sheet.notes.emplace_back(
      "Failures are taken to be independent, and to grow with the hosts. The range's bounds are "
      "each at 95%.");
  const Seconds observed{seen.host_s / hosts};
  if (seen.failures > 0) return models::mtbf_of_count(seen.failures, observed);
  inputs.sheet.warnings.emplace_back(
      "the job has not failed yet, so the time between interruptions is only a lower bound, at "
      "95%");
  return models::Mtbf{observed / -std::log(0.05)};
}

models::Mtbf read_mtbf(PlanInputs& inputs) {
  inputs.at_most_one_of(
      {"--mtbf", "--faults-per-1000-host-days", "--fault-trace", "--interruptions", "--journal"});
  if (const auto mtbf = inputs.find_time("--mtbf")) return {*mtbf};
  if (const auto count = inputs.find("--interruptions")) {
    return models::mtbf_of_count(*count, inputs.time("--observed"));
  }
  if (const auto journal = inputs.text("--journal")) return supervised_mtbf(inputs, *journal);
  const bool has_rate = inputs.has("--fault-trace") || inputs.has("--faults-per-1000-host-days");
  if (inputs.supervised && !has_rate) return supervised_mtbf(inputs, *inputs.supervised);
  const int hosts = inputs.count("--hosts", planned_hosts(inputs), "--mtbf");
  const std::optional<FleetTrace> fleet = read_fleet_trace(inputs, hosts);
  if (!fleet) {
    return {1000 * models::day / inputs.need("--faults-per-1000-host-days", usual_fault_rate) /
            hosts};
  }
  inputs.sheet.notes.emplace_back(
      "Faults of the trace that start together count as one interruption. The range's bounds are "
      "each at 95%, widened for bursts.");
  return models::mtbf_of_trace(fleet->trace, fleet->hosts, hosts);
}

}  // namespace

PlanFlags fault_flags() {
  return {{"--hosts", Unit::count, plan_host_counts, "How many hosts the job runs on"},
          {"--faults-per-1000-host-days", Unit::number, {1e-3, 1e4}, "The fault rate, such as 4.2"},
          {"--fleet-hosts", Unit::count, plan_host_counts,
           "How many hosts the trace watched, with those that never failed"}};
}

std::optional<FleetTrace> read_fleet_trace(PlanInputs& inputs, int hosts) {
  const std::optional<std::string> path = inputs.text("--fault-trace");
  if (!path) return std::nullopt;
  TextSource source = formats::open_document(*path);
  FleetTrace fleet{formats::read_fault_trace(source), inputs.count("--fleet-hosts")};
  const models::FaultSummary summary = models::summarise_faults(fleet.trace);
  if (std::cmp_less(fleet.hosts, summary.hosts_seen)) {
    throw bad_input({"--fleet-hosts"}, fmt::format("the trace names {} hosts", summary.hosts_seen),
                    "give at least that many: the whole fleet, with the hosts that never failed");
  }
  if (summary.span_s < 1) {
    throw bad_input({*path}, "its events span no time, so it gives no rate", "give a longer trace");
  }
  const double host_days = fleet.hosts * summary.span_s / models::day_s;
  const auto faults = static_cast<double>(summary.faults);
  inputs.known["--faults-per-1000-host-days"] = {faults / host_days * 1000, "the trace"};
  if (const auto mean_s = summary.mean_repair_s)
    inputs.known["--repair"] = {*mean_s, "the trace's mean"};
  inputs.note("trace_faults", "faults in the trace", Unit::count, {faults, *path});
  inputs.note("trace_span_s", "length of the trace", Unit::seconds, {summary.span_s, *path});
  std::vector<std::string>& warnings = inputs.sheet.warnings;
  warnings.insert(warnings.end(), fleet.trace.warnings.begin(), fleet.trace.warnings.end());
  if (summary.faults < 30) warnings.emplace_back("a trace of under 30 faults says little");
  if (hosts > fleet.hosts) {
    warnings.emplace_back("the job is larger than the trace's fleet, so its faults are scaled up");
  }
  return fleet;
}

PlanFlags recovery_flags() {
  const PlanFlags own = {
      parameters_flag,
      {"--bytes-per-parameter", Unit::number, {0.1, 100}, "In a checkpoint", "16"},
      {"--size", Unit::bytes, plan_sizes, "A checkpoint's size, in place of --parameters"},
      {"--write-rate", Unit::bytes_per_s, plan_rates,
       "What all hosts together write, such as 20GB/s"},
      {"--write-time", Unit::seconds, plan_times, "One write, in place of --write-rate"},
      {"--async-stall", Unit::seconds, plan_times,
       "Checkpoints are asynchronous, and stop training only for this long"},
      {"--interval", Unit::seconds, plan_times, "Work between checkpoints (default: Daly's)"},
      {"--mtbf", Unit::seconds, {1, 3e9}, "Mean time between the job's interruptions"},
      {"--interruptions", Unit::count, {1, 1e6}, "How many the job had in --observed"},
      {"--observed", Unit::seconds, {60, 3e9}, "The time in which they were counted"},
      {"--restart", Unit::seconds, plan_waits,
       "From a fault to training again, without the image pull", "10min"},
      {"--image-pull", Unit::seconds, plan_waits, "For a new host to get the image", "0s"}};
  return own + fault_flags();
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
