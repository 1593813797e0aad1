#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "os/progress.h"
#include "pilot/job_python.h"
#include "pilot/job_storage.h"
#include "pilot/stage.h"
#include "stages/collectives/curves.h"
#include "stages/collectives/measure.h"
#include "stages/storage/measure.h"
#include "stages/storage/traffic.h"

namespace shakedown::pilot {
namespace {

const collective::ReplaySpec* replay_with_checkpoints(const Recipe& recipe) {
  const auto* replay = std::get_if<collective::ReplaySpec>(&recipe.job.spec.work);
  return replay != nullptr && replay->checkpoint_every > 0 ? replay : nullptr;
}

storage::StorageOptions storage_options_of(const Setup& setup) {
  storage::StorageOptions options = setup.recipe.storage.value();
  if (options.directory.empty()) options.directory = setup.recipe.job.spec.scratch;
  return storage::with_storage_defaults(options, !setup.plan.stand_in);
}

std::optional<std::string> why_storage_is_skipped(const Setup& setup) {
  const Recipe& recipe = setup.recipe;
  if (!recipe.storage) return "the recipe turns it off";
  if (recipe.storage->asked_for) return std::nullopt;
  if (setup.plan.stand_in == "loopback") return "on loopback it runs only with a [storage] table";
  if (!recipe.job.spec.scratch.empty() || replay_with_checkpoints(recipe) != nullptr) {
    return std::nullopt;
  }
  return "the recipe has neither job.scratch nor a [storage] table";
}

bool storage_is_measured(const Evidence& evidence, const Placement& side) {
  return std::ranges::count(evidence.storage, side.name, &StorageResult::placement) > 0;
}

bool storage_is_finished(const Setup& setup, const Evidence& evidence) {
  // A release without this stage may have begun the pilot.
  return !evidence.runs.empty() ||
         std::ranges::all_of(setup.placements.sides(), [&](const Placement& side) {
           return storage_is_measured(evidence, side);
         });
}

// Nothing where there is no quiet sweep to hold it against.
std::function<CollectiveSweep()> repeat_of_sweep(const Setup& setup, fleet::Fleet& fleet,
                                                 const Placement& side, const Evidence& evidence) {
  const auto quiet = std::ranges::find(evidence.sweeps, side.name, &CollectiveSweep::placement);
  if (!setup.recipe.collectives || quiet == evidence.sweeps.end() || quiet->failure) return nullptr;
  collectives::SweepRecipe recipe = *setup.recipe.collectives;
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
  like_job.env = with_job_python(side.env, setup.recipe);
  return [&fleet, like_job, recipe] {
    return collectives::measure_collectives(fleet, like_job, recipe.spec, recipe.stall_limit);
  };
}

Gate gate_for_wrong_results_under_load(const Placement& side) {
  return gate_from(
      "storage",
      could_not_run(
          fmt::format("collectives gave wrong results beside storage traffic on the {} ({})",
                      side.name, list_briefly(names_of(side.hosts))),
          "find the host that corrupts data with `shakedown storage`"));
}

// Only the job decides, so a failure stops the pilot only if the job needs this traffic.
std::optional<Gate> run_storage_stage(const Setup& setup, fleet::Fleet& fleet,
                                      RunDirectory& directory) {
  const storage::StorageOptions options = storage_options_of(setup);
  try {
    if (!setup.recipe.storage.value().directory.empty()) {
      storage::require_storage_directory(fleet, setup.placements.hosts(), options.directory);
    }
  } catch (const Error& error) {
    return gate_from("storage", error);
  }
  for (const Placement& side : setup.placements.sides()) {
    if (storage_is_measured(directory.evidence(), side)) continue;
    StorageResult result = storage::measure_storage(
        fleet, side, options, repeat_of_sweep(setup, fleet, side, directory.evidence()));
    if (auto gate = gate_for_lost_hosts("storage", setup, fleet)) return gate;
    if (result.loaded_sweep && collectives::rows_with_wrong_results(*result.loaded_sweep) > 0) {
      return gate_for_wrong_results_under_load(side);
    }
    if (result.failure && options.during_job && !result.read_bytes_per_s) {
      return gate_from("storage", could_not_run(*result.failure, result.next_step.value_or("")));
    }
    if (result.failure) os::progress::warn("storage: " + *result.failure);
    result.during_job = options.during_job;
    if (const collective::ReplaySpec* replay = replay_with_checkpoints(setup.recipe)) {
      result.job_checkpoint_bytes = replay->checkpoint_bytes;
      result.job_checkpoint_every_steps = replay->checkpoint_every;
    }
    directory.add(result);
  }
  return std::nullopt;
}

StagePreview preview_storage_stage(const Setup& setup) {
  const storage::StorageOptions options = storage_options_of(setup);
  StagePreview preview{
      .work =
          fmt::format("up to {} a rank written and read in {}", format_size(options.size.value()),
                      options.directory.empty() ? "a temporary folder" : options.directory)};
  Seconds each_side = 2 * options.duration.value();
  if (setup.recipe.collectives) {
    preview.work += ", then the collectives with that traffic on";
    collective::SweepSpec spec = setup.recipe.collectives->spec;
    spec.groups.clear();
    spec.jitter_time = Seconds{0};
    each_side += collectives::expected_sweep_time(spec);
  }
  preview.time = each_side * static_cast<double>(setup.placements.sides().size());
  return preview;
}

}  // namespace

job::JobResult run_beside_storage_traffic(const Setup& setup, fleet::Fleet& fleet,
                                          const Placement& side,
                                          const std::function<job::JobResult()>& run) {
  if (!setup.recipe.storage || !setup.recipe.storage->during_job) return run();
  storage::StorageTraffic traffic(fleet, side.hosts, storage_options_of(setup));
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

Stage storage_stage() {
  return {"storage", why_storage_is_skipped, storage_is_finished, run_storage_stage,
          preview_storage_stage};
}

}  // namespace shakedown::pilot
