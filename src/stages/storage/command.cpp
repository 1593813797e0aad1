#include "options/command.h"

#include <algorithm>

#include "fleet/cluster_options.h"
#include "fleet/host_pool.h"
#include "stages/collectives/curves.h"
#include "stages/collectives/measure.h"
#include "stages/storage/measure.h"
#include "stages/storage/stage.h"
#include "stages/storage/tables.h"

namespace shakedown::storage {
namespace {

constexpr Seconds storage_sweep_stall_limit{120};
constexpr std::size_t most_storage_hosts_shown = 32;

// The result, without what only a pilot fills in.
struct StorageAnswer : StorageResult {
  std::vector<StorageEffect> collectives;
};
SHAKEDOWN_FIELDS(StorageAnswer, directory, stand_in, ranks, write_bytes_per_s, read_bytes_per_s,
                 checkpoint_bytes_per_s, written_bytes, read_bytes, hosts, loaded_write_bytes_per_s,
                 loaded_read_bytes_per_s, failure, collectives)

StorageOptions storage_options_from(const Arguments& arguments) {
  const bool in_lab = fleet::inside_lab();
  if (arguments.has("--dir") ? arguments.text("--dir").empty() : !in_lab) {
    throw bad_input({"--dir"}, "there is no directory to test",
                    "name one on the storage that takes the job's checkpoints");
  }
  StorageOptions options;
  read_flags(settings_of(options), arguments);
  return with_storage_defaults(options, !in_lab);
}

collective::SweepSpec storage_sweep_from(const Arguments& arguments) {
  collective::SweepSpec spec{.collectives = {},
                             .sizes_bytes = arguments.parsed("--sizes", collective::parse_sizes)};
  for (const std::string& typed : arguments.list("--ops")) {
    const Operation name = located({"--ops"}, [&] { return collective::parse_collective(typed); });
    if (std::ranges::count(spec.collectives, name) == 0) spec.collectives.push_back(name);
  }
  return spec;
}

// The sweep with the traffic off, or else why there is none.
CollectiveSweep quiet_sweep(fleet::Fleet& fleet, const Placement& placement,
                            const collective::SweepSpec& spec) {
  if (total_slots(placement.hosts) < 2) return {.failure = "there is only one rank"};
  try {
    return collectives::measure_collectives(fleet, placement, spec, storage_sweep_stall_limit);
  } catch (const Error& error) {
    return {.failure = error.what()};
  }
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
  const StorageOptions options = storage_options_from(arguments);
  const collective::SweepSpec spec = storage_sweep_from(arguments);
  const Placement placement{.hosts = fleet::hosts_from(arguments)};
  fleet::Fleet fleet = fleet::start_fleet(arguments, placement.hosts);
  if (!options.directory.empty()) {
    require_storage_directory(fleet, placement.hosts, options.directory);
  }
  const CollectiveSweep quiet =
      arguments.has("--no-collectives") ? CollectiveSweep{} : quiet_sweep(fleet, placement, spec);
  std::function<CollectiveSweep()> again;
  if (!quiet.failure && !quiet.rows.empty()) {
    again = [&] {
      return collectives::measure_collectives(fleet, placement, spec, storage_sweep_stall_limit);
    };
  }
  return storage_answer(measure_storage(fleet, placement, options, again), quiet);
}

}  // namespace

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

}  // namespace shakedown::storage
