#include <fmt/format.h>

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "fleet/cluster_options.h"
#include "fleet/host_pool.h"
#include "options/reply_error.h"
#include "stages/collectives/curves.h"
#include "stages/collectives/measure.h"
#include "stages/storage/commands.h"
#include "stages/storage/measure.h"
#include "stages/storage/tables.h"

namespace shakedown::storage {
namespace {

constexpr Seconds storage_sweep_stall_limit{120};
constexpr std::size_t most_storage_hosts_shown = 32;

template <typename Parse>
auto positive_if_given(const Arguments& arguments, const std::string& name, const Parse& parse) {
  using Value = decltype(parse(""));
  if (!arguments.has(name)) return std::optional<Value>();
  const Value value = arguments.parsed(name, parse);
  if (value > Value{0}) return std::optional(value);
  throw bad_input({name}, "it must be above 0", "give more, or leave it out");
}

StorageOptions storage_options_from(const Arguments& arguments) {
  const bool in_lab = fleet::inside_lab();
  const std::string directory = arguments.find("--dir").value_or("");
  if (directory.empty() && !in_lab) {
    throw bad_input({"--dir"}, "there is no directory to test",
                    "name one on the storage that takes the job's checkpoints");
  }
  return with_storage_defaults(
      {.directory = directory.empty() ? "" : std::filesystem::absolute(directory).string(),
       .size = positive_if_given(arguments, "--size", parse_size),
       .duration = positive_if_given(arguments, "--duration", parse_duration),
       .load_rate = positive_if_given(arguments, "--load-rate", parse_bandwidth)},
      !in_lab);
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

Reply storage_reply(const StorageResult& result, const CollectiveSweep& quiet) {
  const CollectiveSweep loaded = result.loaded_sweep.value_or(CollectiveSweep{});
  const auto effects = storage_effects(quiet, loaded);
  Reply reply{.json = result, .warnings = result.warnings};
  for (const char* of_pilots : {"placement", "during_job", "job_checkpoint_bytes",
                                "job_checkpoint_every_steps", "loaded_sweep", "next_step"}) {
    reply.json.erase(of_pilots);
  }
  reply.json["collectives"] = effects;
  if (quiet.failure) reply.warnings.push_back("the collectives were left out: " + *quiet.failure);
  if (result.write_bytes_per_s) {
    reply.text = storage_method(result) + "\n\n" + to_terminal(storage_rate_table({result}));
    if (result.hosts.size() <= most_storage_hosts_shown) {
      reply.text += "\n" + to_terminal(storage_host_table(result));
    }
  }
  if (!effects.empty()) {
    reply.text += "\n" + to_terminal(storage_effect_table(effects));
  }
  if (result.failure) {
    fail(reply, could_not_run(*result.failure, result.next_step.value_or("")));
  }
  if (collectives::rows_with_wrong_results(quiet) + collectives::rows_with_wrong_results(loaded) >
      0) {
    reply.warnings.emplace_back("the collectives gave WRONG RESULTS; do not train on these hosts");
    reply.exit = ExitCode::rejected;
  }
  return reply;
}

Reply answer_storage(const Arguments& arguments) {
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
  return storage_reply(measure_storage(fleet, placement, options, again), quiet);
}

}  // namespace

Command storage_command() {
  return {
      .name = "storage",
      .summary = "Time checkpoint writes and dataset reads, and what they cost the collectives",
      .example = "storage --hosts hosts.txt --dir /fsx/shakedown",
      .options = fleet::with_cluster_options(
          {{"--dir", "DIR", "A directory on the storage to test, which every host has"},
           {"--size", "SIZE", "What each rank writes and reads back (4GiB; in a lab 64MiB)"},
           {"--duration", "TIME", "Ends the writes, and the reads, sooner (30s; in a lab 500ms)"},
           {"--load-rate", "RATE", "Cap each host's writes, and its reads, beside the collectives"},
           {.name = "--ops",
            .value = "NAMES",
            .help = "The collectives to time with the traffic off and on",
            .fallback = "all_reduce",
            .many = true},
           {"--sizes", "SIZES", "Their sizes, as for `collectives`", "1KiB,1MiB,16MiB"},
           {"--no-collectives", "", "Measure the rates alone"}}),
      .answer = answer_storage};
}

}  // namespace shakedown::storage
