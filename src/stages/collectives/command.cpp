#include "options/command.h"

#include <fmt/format.h>

#include <algorithm>

#include "collective/sweep.h"
#include "collective/worker_protocol.h"
#include "core/text.h"
#include "fleet/cluster_options.h"
#include "os/progress.h"
#include "stages/collectives/curves.h"
#include "stages/collectives/measure.h"
#include "stages/collectives/of_job.h"
#include "stages/collectives/options.h"
#include "stages/collectives/stage.h"
#include "stages/collectives/tables.h"
#include "topology/place.h"

namespace shakedown::collectives {
namespace {

// The sweep, without what only a pilot fills in.
struct SweepAnswer : CollectiveSweep {
  std::vector<JobCall> job_calls;
};
SHAKEDOWN_FIELDS(SweepAnswer, backend, backend_reason, library, transport, ranks, rows, job_calls,
                 groups, failure)

Environment environment_of_ranks(const Arguments& arguments) {
  Environment env;
  for (const std::string& entry : arguments.all("--env")) {
    const std::size_t equals = entry.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw bad_input({"--env"}, in_quotes(entry) + " is not of the form NAME=VALUE",
                      "write, say, --env NCCL_ALGO=Ring");
    }
    env[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  return env;
}

std::vector<collective::GroupSpec> groups_asked_for(const Arguments& arguments,
                                                    const SweepRecipe& sweep, const Hosts& hosts) {
  GroupRequest request{.size = sweep.group_size, .fallback_bytes = sweep.spec.sizes_bytes.back()};
  for (const std::string kind : {"tp", "cp", "pp", "dp", "ep"}) {
    if (!arguments.has("--" + kind)) continue;
    request.sizes[kind] = static_cast<int>(arguments.integer("--" + kind, 1, 1'000'000));
  }
  if (request.sizes.empty()) {
    for (const char* option : {"--order", "--group-size"}) {
      if (arguments.has(option)) {
        throw bad_input({option}, "there are no groups", "add --tp, --pp, --dp or --ep");
      }
    }
    return {};
  }
  request.order = arguments.parsed("--order", topology::parse_dimension_order);
  return located({"--" + request.sizes.rbegin()->first},
                 [&] { return lay_out_groups(request, hosts, sweep.job); });
}

Answer<SweepAnswer> answer_of_sweep(const CollectiveSweep& sweep) {
  Answer<SweepAnswer> answer{.record = {sweep, sweep.job.calls}, .warnings = sweep.warnings};
  if (!sweep.rows.empty()) {
    const CollectiveRow& best =
        *std::ranges::max_element(sweep.rows, {}, &CollectiveRow::busbw_gb_per_s);
    const std::string lead = fmt::format(
        "{} over {} reached a bus bandwidth of {} GB/s at best, in {} of {}. Each time below is "
        "the slowest rank's.",
        counted(static_cast<std::size_t>(best.ranks), "rank"),
        sweep.library.value_or(name_of(sweep.backend)), format_number(best.busbw_gb_per_s),
        best.collective, format_size(Bytes{best.size_bytes}));
    answer.shown = {Paragraph{lead}, collective_table(sweep.rows, sweep.job)};
    if (!sweep.groups.empty()) answer.shown.emplace_back(group_table(sweep.groups));
  }
  if (sweep.failure) {
    answer.error = could_not_run(*sweep.failure, sweep.next_step.value_or(""));
  }
  if (const std::size_t wrong_rows = rows_with_wrong_results(sweep); wrong_rows > 0) {
    answer.shown.insert(answer.shown.begin(),
                        Paragraph{fmt::format("WRONG RESULTS in {}. Do not train on these hosts.",
                                              counted(wrong_rows, "row"))});
    answer.exit = ExitCode::rejected;
    if (answer.error) answer.error->code = ExitCode::rejected;
  }
  return answer;
}

Answer<SweepAnswer> answer_collectives(const Arguments& arguments) {
  SweepRecipe request;
  request.spec.sizes_bytes = collective::parse_sizes(usual_sizes);
  read_flags(settings_of(request), arguments);
  const Placement placement{.hosts = fleet::hosts_from(arguments),
                            .env = environment_of_ranks(arguments)};
  collective::SweepSpec& spec = request.spec;
  if (arguments.has("--job")) request.job = read_job_calls(arguments.all("--job"));
  spec.job_calls = calls_to_sweep(request.job, spec.collectives);
  spec.groups = groups_asked_for(arguments, request, placement.hosts);
  if (const int ranks = total_slots(placement.hosts);
      collective::sweep_calls(spec, ranks).empty()) {
    throw bad_input({"--sizes"}, "every size is too small to share out among the ranks",
                    fmt::format("give {} at least {}B", name_of(spec.collectives.at(0)),
                                collective::smallest_size_bytes(spec.collectives.at(0), ranks)));
  }

  fleet::Fleet fleet = fleet::start_fleet(arguments, placement.hosts);
  const auto [backend, reason] = choose_backend(fleet, {placement}, spec.backend);
  spec.backend = backend;
  if (const Bytes largest{spec.sizes_bytes.back()};
      backend == Backend::mpi && largest.count > collective::largest_mpi_size_bytes) {
    throw bad_input({"--sizes"}, "MPI cannot move " + format_size(largest) + " in one call",
                    "use sizes below 8 GiB");
  }
  if (reason)
    os::progress::note(fmt::format("the backend is {}, because {}", name_of(backend), *reason));
  CollectiveSweep sweep = measure_collectives(fleet, placement, spec, request.stall_limit);
  sweep.backend_reason = reason;
  mark_job_calls(sweep, request.job);
  return answer_of_sweep(sweep);
}

}  // namespace

Command collectives_command() {
  std::vector<Option> options = flags_of<SweepRecipe>();
  options.insert(
      options.end(),
      {{.name = "--job",
        .value = "FILE",
        .help = "A job's profiler traces or NCCL logs; its own sizes are swept too",
        .many = true},
       {.name = "--env", .value = "NAME=VALUE", .help = "For every rank", .many = true},
       {"--tp", "N", "Tensor size. With any of these five, the groups are timed too"},
       {"--cp", "N", "Context size"},
       {"--pp", "N", "Pipeline size"},
       {"--dp", "N", "Data size"},
       {"--ep", "N", "Expert size"},
       {"--order", "DIMENSIONS", "The groups' rank order, fastest first", "tp-cp-ep-dp-pp"}});
  return {.name = "collectives",
          .summary = "Time all-reduce and the other collectives on all ranks at once",
          .example = "collectives --hosts hosts.txt --ops all_reduce --sizes 1MiB..1GiB",
          .options = fleet::with_cluster_options(options),
          .answer = answer_collectives};
}

}  // namespace shakedown::collectives
