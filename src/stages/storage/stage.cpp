#include "stages/storage/stage.h"

#include <fmt/format.h>

#include <algorithm>

#include "fleet/cluster_options.h"
#include "fleet/host_pool.h"
#include "options/command.h"
#include "os/progress.h"
#include "stages/collectives/curves.h"
#include "stages/collectives/measure.h"
#include "stages/collectives/stage.h"
#include "stages/storage/host/tasks.h"
#include "stages/storage/measure.h"
#include "stages/storage/tables.h"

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

  recipe.spec.jitter_time = Seconds{0};
  recipe.spec.job_calls.clear();
  for (const JobCall& call : quiet->job.calls) {
    if (call.row_size_bytes)
      recipe.spec.job_calls.push_back(
          {collective::parse_collective(call.collective), call.size_bytes});
  }
  return [&fleet, like_job = collectives::like_job(context, side), recipe] {
    return collectives::measure_collectives(fleet, like_job, recipe.spec, recipe.stall_limit);
  };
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
      return collectives::gate_for_wrong_results("storage", " beside storage traffic", side);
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
    spec.jitter_time = Seconds{0};
    each_side += collectives::expected_sweep_time(spec);
  }
  preview.time = each_side * static_cast<double>(context.placements.sides().size());
  preview.probes_bytes = collectives::most_sweep_bytes(context);
  return preview;
}

constexpr Seconds storage_sweep_stall_limit{120};
constexpr std::size_t most_storage_hosts_shown = 32;

// The result, without what only a pilot fills in.
struct StorageAnswer : StorageResult {
  std::vector<StorageEffect> collectives;
};
SHAKEDOWN_FIELDS(StorageAnswer, directory, stand_in, ranks, write_bytes_per_s, read_bytes_per_s,
                 checkpoint_bytes_per_s, written_bytes, read_bytes, hosts, loaded_write_bytes_per_s,
                 loaded_read_bytes_per_s, failure, collectives)

collective::SweepSpec storage_sweep_from(const Arguments& arguments) {
  collective::SweepSpec spec{.collectives = {},
                             .sizes_bytes = arguments.parsed("--sizes", collective::parse_sizes)};
  for (const std::string& typed : arguments.list("--ops")) {
    const Operation name = located({"--ops"}, [&] { return collective::parse_collective(typed); });
    if (std::ranges::count(spec.collectives, name) == 0) spec.collectives.push_back(name);
  }
  return spec;
}

Answer<StorageAnswer> storage_answer(const StorageResult& result, const CollectiveSweep& quiet) {
  const CollectiveSweep loaded = result.loaded_sweep.value_or(CollectiveSweep{});
  const auto effects = storage_effects(quiet, loaded);
  Answer<StorageAnswer> answer{.record = {result, effects}, .warnings = result.warnings};
  if (quiet.failure) answer.warnings.push_back("the collectives were left out: " + *quiet.failure);
  if (result.write_bytes_per_s) {
    answer.shown = {Paragraph{storage_method(result)}, storage_rate_table({result})};
    if (result.hosts.size() <= most_storage_hosts_shown) {
      answer.shown.emplace_back(storage_host_table(result));
    }
  }
  if (!effects.empty()) answer.shown.emplace_back(storage_effect_table(effects));
  if (result.failure) {
    answer.error = could_not_run(*result.failure, result.next_step.value_or(""));
  }
  if (collectives::rows_with_wrong_results(quiet) + collectives::rows_with_wrong_results(loaded) >
      0) {
    answer.warnings.emplace_back("the collectives gave WRONG RESULTS; do not train on these hosts");
    answer.exit = ExitCode::rejected;
    // Wrong results outrank a failure in the exit code.
    if (answer.error) answer.error->code = answer.exit;
  }
  return answer;
}

Answer<StorageAnswer> answer_storage(const Arguments& arguments) {
  const bool in_lab = fleet::inside_lab();
  if (arguments.has("--dir") ? arguments.text("--dir").empty() : !in_lab) {
    throw bad_input({"--dir"}, "there is no directory to test",
                    "name one on the storage that takes the job's checkpoints");
  }
  StorageOptions options;
  read_flags(settings_of(options), arguments);
  options = with_storage_defaults(options, !in_lab);
  const collective::SweepSpec spec = storage_sweep_from(arguments);
  const Placement placement{.hosts = fleet::hosts_from(arguments)};
  fleet::Fleet fleet = fleet::start_fleet(arguments, placement.hosts);
  if (!options.directory.empty()) {
    require_storage_directory(fleet, placement.hosts, options.directory);
  }
  std::function<CollectiveSweep()> sweep = [&] {
    return collectives::measure_collectives(fleet, placement, spec, storage_sweep_stall_limit);
  };
  CollectiveSweep quiet;
  try {
    if (!arguments.has("--no-collectives")) {
      quiet = total_slots(placement.hosts) > 1
                  ? sweep()
                  : CollectiveSweep{.failure = "there is only one rank"};
    }
  } catch (const Error& error) {
    quiet.failure = error.what();
  }
  if (quiet.failure || quiet.rows.empty()) sweep = nullptr;
  return storage_answer(measure_storage(fleet, placement, options, sweep), quiet);
}

Command storage_command() {
  std::vector<Option> options = flags_of<StorageOptions>();
  options.insert(options.end(),
                 {{.name = "--ops",
                   .value = "NAMES",
                   .help = "The collectives to time with the traffic off and on",
                   .fallback = "all_reduce",
                   .many = true},
                  {"--sizes", "SIZES", "Their sizes, as for `collectives`", "1KiB,1MiB,16MiB"},
                  {"--no-collectives", "", "Measure the rates alone"}});
  return {.name = "storage",
          .summary = "Time checkpoint writes and dataset reads, and what they cost the collectives",
          .example = "storage --hosts hosts.txt --dir /fsx/shakedown",
          .options = fleet::with_cluster_options(options),
          .answer = answer_storage};
}

}  // namespace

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
