#include "stages/storage/stage.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "options/command.h"
#include "os/progress.h"
#include "stages/collectives/curves.h"
#include "stages/collectives/measure.h"
#include "stages/collectives/stage.h"
#include "stages/storage/host/tasks.h"
#include "stages/storage/measure.h"
#include "stages/storage/traffic.h"

namespace shakedown::storage {
namespace {

const collective::ReplaySpec* replay_with_checkpoints(const stage::Context& context) {
  const auto* replay = std::get_if<collective::ReplaySpec>(&context.job.spec.work);
  return replay != nullptr && replay->checkpoint_every > 0 ? replay : nullptr;
}

std::any read_storage_options(const std::optional<OptionValue>& table) {
  StorageOptions options{.asked_for = table.has_value()};
  if (table) read_table(settings_of(options), *table, {"enabled"});
  return options;
}

StorageOptions storage_options_of(const stage::Context& context) {
  StorageOptions options = context.options.or_default<StorageOptions>();
  if (options.directory.empty()) options.directory = context.job.spec.scratch;
  return with_storage_defaults(options, !context.stand_in);
}

std::optional<std::string> why_storage_is_skipped(const stage::Context& context) {
  if (context.options.or_default<StorageOptions>().asked_for) return std::nullopt;
  if (context.stand_in == "loopback") return "on loopback it runs only with a [storage] table";
  if (!context.job.spec.scratch.empty() || replay_with_checkpoints(context) != nullptr) {
    return std::nullopt;
  }
  return "the recipe has neither job.scratch nor a [storage] table";
}

bool storage_is_measured(const Evidence& evidence, const Placement& side) {
  return std::ranges::count(evidence.storage, side.name, &StorageResult::placement) > 0;
}

bool storage_is_finished(const stage::Context& context, const Evidence& evidence) {
  // The first release may have begun the pilot without this stage.
  return !evidence.runs.empty() ||
         std::ranges::all_of(context.placements.sides(), [&](const Placement& side) {
           return storage_is_measured(evidence, side);
         });
}

// Nothing where there is no quiet sweep to hold it against.
std::function<CollectiveSweep()> repeat_of_sweep(const stage::Context& context, fleet::Fleet& fleet,
                                                 const Placement& side, const Evidence& evidence) {
  const auto quiet = std::ranges::find(evidence.sweeps, side.name, &CollectiveSweep::placement);
  const auto asked = collectives::sweep_of(context);
  if (!asked || quiet == evidence.sweeps.end() || quiet->failure) return nullptr;
  collectives::SweepRecipe recipe = *asked;
  recipe.spec.backend = quiet->backend;
  recipe.spec.groups.clear();
  recipe.spec.jitter_time = Seconds{0};
  recipe.spec.job_calls.clear();
  for (const JobCall& call : quiet->job.calls) {
    if (call.row_size_bytes)
      recipe.spec.job_calls.push_back(
          {collective::parse_collective(call.collective), call.size_bytes});
  }
  Placement like_job = side;
  like_job.env = stage::with_job_python(side.env, context.job.spec);
  return [&fleet, like_job, recipe] {
    return collectives::measure_collectives(fleet, like_job, recipe.spec, recipe.stall_limit);
  };
}

Gate gate_for_wrong_results_under_load(const Placement& side) {
  return stage::gate_from(
      "storage",
      could_not_run(
          fmt::format("collectives gave wrong results beside storage traffic on the {} ({})",
                      side.name, list_briefly(names_of(side.hosts))),
          "find the host that corrupts data with `shakedown storage`"));
}

// Only the job decides, so a failure stops the pilot only if the job needs this traffic.
std::optional<Gate> run_storage_stage(const stage::Context& context, fleet::Fleet& fleet,
                                      RunDirectory& directory) {
  const StorageOptions options = storage_options_of(context);
  try {
    if (!context.options.or_default<StorageOptions>().directory.empty()) {
      require_storage_directory(fleet, context.placements.hosts(), options.directory);
    }
  } catch (const Error& error) {
    return stage::gate_from("storage", error);
  }
  for (const Placement& side : context.placements.sides()) {
    if (storage_is_measured(directory.evidence(), side)) continue;
    StorageResult result = measure_storage(
        fleet, side, options, repeat_of_sweep(context, fleet, side, directory.evidence()));
    if (auto gate = gate_for_lost_hosts("storage", context, fleet)) return gate;
    if (result.loaded_sweep && collectives::rows_with_wrong_results(*result.loaded_sweep) > 0) {
      return gate_for_wrong_results_under_load(side);
    }
    if (result.failure && options.during_job && !result.read_bytes_per_s) {
      return stage::gate_from("storage",
                              could_not_run(*result.failure, result.next_step.value_or("")));
    }
    if (result.failure) os::progress::warn("storage: " + *result.failure);
    result.during_job = options.during_job;
    if (const collective::ReplaySpec* replay = replay_with_checkpoints(context)) {
      result.job_checkpoint_bytes = replay->checkpoint_bytes;
      result.job_checkpoint_every_steps = replay->checkpoint_every;
    }
    directory.add(result);
  }
  return std::nullopt;
}

stage::Preview preview_storage_stage(const stage::Context& context) {
  const StorageOptions options = storage_options_of(context);
  stage::Preview preview{
      .work =
          fmt::format("up to {} a rank written and read in {}", format_size(options.size.value()),
                      options.directory.empty() ? "a temporary folder" : options.directory)};
  Seconds each_side = 2 * options.duration.value();
  if (const auto sweep = collectives::sweep_of(context)) {
    preview.work += ", then the collectives with that traffic on";
    collective::SweepSpec spec = sweep->spec;
    spec.groups.clear();
    spec.jitter_time = Seconds{0};
    each_side += collectives::expected_sweep_time(spec);
  }
  preview.time = each_side * static_cast<double>(context.placements.sides().size());
  preview.probes_bytes = collectives::most_sweep_bytes(context);
  return preview;
}

}  // namespace

job::JobResult run_beside_storage_traffic(const stage::Context& context, fleet::Fleet& fleet,
                                          const Placement& side,
                                          const std::function<job::JobResult()>& run) {
  if (!context.options.or_default<StorageOptions>().during_job) return run();
  StorageTraffic traffic(fleet, side.hosts, storage_options_of(context));
  traffic.write();
  traffic.start_load();
  job::JobResult result = run();
  try {
    traffic.stop_load();
  } catch (const Error& error) {
    // A run without its traffic would flatter its side. A run that failed counts all the same.
    if (result.run.log.failures.empty()) result.unusable = error;
  }
  return result;
}

stage::Stage storage_stage() {
  return {.name = "storage",
          .read_options = read_storage_options,
          .why_idle = why_storage_is_skipped,
          .is_finished = storage_is_finished,
          .run = run_storage_stage,
          .preview = preview_storage_stage,
          .section = storage_section,
          .command = storage_command,
          .host_tasks = storage_tasks};
}

}  // namespace shakedown::storage
