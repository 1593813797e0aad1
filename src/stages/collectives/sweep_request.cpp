#include "stages/collectives/sweep_request.h"

#include <fmt/format.h>

#include <algorithm>

#include "collective/sweep.h"
#include "core/text.h"
#include "fleet/cluster_options.h"
#include "stages/collectives/groups.h"
#include "stages/collectives/of_job.h"
#include "topology/place.h"

namespace shakedown::collectives {
namespace {

collective::SweepSpec sweep_spec_from(const Arguments& arguments) {
  collective::SweepSpec spec{
      .collectives = {},
      .sizes_bytes = arguments.parsed("--sizes", collective::parse_sizes),
      .iterations = static_cast<int>(arguments.integer("--iterations", 1, 1'000'000)),
      .backend = arguments.choice("--backend", collective::all_backends),
      .jitter_time_s = collective::usual_jitter_time_s};
  // A number that the user typed is run in full, and no further.
  if (arguments.has("--iterations")) {
    spec.time_per_size_s = 1e9;
    spec.jitter_time_s = 0;
  }
  for (const std::string& typed : arguments.list("--ops")) {
    const std::string name =
        located({"--ops"}, [&] { return collective::parse_collective(typed); });
    if (std::ranges::count(spec.collectives, name) == 0) spec.collectives.push_back(name);
  }
  if (arguments.has("--nccl-tests")) {
    if (arguments.has("--backend") && spec.backend != collective::backend::nccl_tests) {
      throw bad_input({"--nccl-tests"}, "the " + spec.backend + " backend runs no such programs",
                      "leave out one of --backend and --nccl-tests");
    }
    spec.backend = collective::backend::nccl_tests;
    spec.nccl_tests_folder = std::filesystem::absolute(arguments.text("--nccl-tests"));
  }
  return spec;
}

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
                                                    const SweepRequest& sweep) {
  GroupRequest request{.fallback_bytes = sweep.spec.sizes_bytes.back()};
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
  request.order =
      topology::dimension_order_text(arguments.parsed("--order", topology::parse_dimension_order));
  if (arguments.has("--group-size")) {
    request.size_bytes = arguments.parsed("--group-size", parse_size).count;
  }
  return located({"--" + request.sizes.rbegin()->first},
                 [&] { return lay_out_groups(request, sweep.placement.hosts, sweep.job); });
}

}  // namespace

std::vector<Option> sweep_options() {
  return fleet::with_cluster_options(
      {{.name = "--ops",
        .value = "NAMES",
        .help = "The collectives to time",
        .fallback = join(collective::all_collectives, ","),
        .many = true},
       {"--sizes", "SIZES", "A doubling range, a range with a factor (8B..1GiB:4), or a list",
        "8B..16MiB"},
       {.name = "--job",
        .value = "FILE",
        .help = "A job's profiler traces or NCCL logs; its own sizes are swept too",
        .many = true},
       {"--iterations", "N",
        "Timed calls at each size; unless given, no more than fit in a second, and more for jitter",
        "100"},
       {"--backend", "NAME", "mpi, nccl, nccl-tests, or auto: nccl where there are GPUs", "auto"},
       {"--nccl-tests", "DIR", "Where the hosts have all_reduce_perf and the rest, if not on PATH"},
       {.name = "--env", .value = "NAME=VALUE", .help = "For every rank", .many = true},
       {"--tp", "N", "Tensor size. With any of these five, the groups are timed too"},
       {"--cp", "N", "Context size"},
       {"--pp", "N", "Pipeline size"},
       {"--dp", "N", "Data size"},
       {"--ep", "N", "Expert size"},
       {"--order", "DIMENSIONS", "The groups' rank order, fastest first", "tp-cp-ep-dp-pp"},
       {"--group-size", "SIZE", "Of each group's call; by default the job's, or the largest size"},
       {"--timeout", "TIME", "The longest wait for the next row", "2min"}});
}

SweepRequest sweep_request_from(const Arguments& arguments) {
  SweepRequest request{.spec = sweep_spec_from(arguments),
                       .stall_limit = arguments.parsed("--timeout", parse_duration)};
  if (request.stall_limit == Seconds{0}) {
    throw bad_input({"--timeout"}, "nothing finishes in no time", "give a time such as 60s");
  }
  request.placement = {.hosts = fleet::hosts_from(arguments),
                       .env = environment_of_ranks(arguments)};
  collective::SweepSpec& spec = request.spec;
  if (arguments.has("--job")) request.job = read_job_calls(arguments.all("--job"));
  spec.job_calls = calls_to_sweep(request.job, spec.collectives);
  spec.groups = groups_asked_for(arguments, request);
  const int ranks = total_slots(request.placement.hosts);
  if (collective::sweep_calls(spec, ranks).empty()) {
    const Bytes smallest{collective::smallest_size_bytes(spec.collectives.at(0), ranks)};
    throw bad_input({"--sizes"}, "every size is too small to share out among the ranks",
                    fmt::format("give {} at least {}B", spec.collectives[0], smallest.count));
  }
  return request;
}

}  // namespace shakedown::collectives
