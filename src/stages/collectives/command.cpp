#include <fmt/format.h>

#include "collective/worker_protocol.h"
#include "core/json.h"
#include "core/text.h"
#include "fleet/cluster_options.h"
#include "options/reply_error.h"
#include "os/progress.h"
#include "stages/collectives/backend.h"
#include "stages/collectives/collective_table.h"
#include "stages/collectives/commands.h"
#include "stages/collectives/curves.h"
#include "stages/collectives/measure.h"
#include "stages/collectives/of_job.h"
#include "stages/collectives/sweep_request.h"

namespace shakedown::collectives {
namespace {

std::string sweep_text(const CollectiveSweep& sweep) {
  if (sweep.rows.empty()) return "";
  std::string text = fmt::format("{} over {}; each time is the slowest rank's\n\n{}",
                                 counted(static_cast<std::size_t>(sweep.rows[0].ranks), "rank"),
                                 sweep.library.value_or(sweep.backend),
                                 to_terminal(collective_table(sweep.rows, sweep.job)));
  if (!sweep.groups.empty()) text += "\n" + to_terminal(group_table(sweep.groups));
  return text;
}

Reply sweep_reply(const CollectiveSweep& sweep) {
  Reply reply{.json = {{"backend", sweep.backend},
                       {"backend_reason", sweep.backend_reason},
                       {"library", sweep.library},
                       {"transport", sweep.transport},
                       {"ranks", sweep.ranks},
                       {"rows", sweep.rows},
                       {"job_calls", sweep.job.calls},
                       {"groups", sweep.groups},
                       {"failure", sweep.failure}},
              .text = sweep_text(sweep),
              .warnings = sweep.warnings};
  if (sweep.failure) {
    fail(reply, could_not_run(*sweep.failure, sweep.next_step.value_or("")));
  }
  if (const std::size_t wrong_rows = rows_with_wrong_results(sweep); wrong_rows > 0) {
    reply.text += fmt::format("\nWRONG RESULTS in {}. Do not train on these hosts.\n",
                              counted(wrong_rows, "row"));
    reply.exit = ExitCode::rejected;
  }
  return reply;
}

Reply answer_collectives(const Arguments& arguments) {
  auto [placement, spec, job, stall_limit] = sweep_request_from(arguments);
  fleet::Fleet fleet = fleet::start_fleet(arguments, placement.hosts);
  const auto [backend, reason] = choose_backend(fleet, {placement}, spec.backend);
  spec.backend = backend;
  if (const Bytes largest{spec.sizes_bytes.back()};
      backend == collective::backend::mpi && largest.count > collective::largest_mpi_size_bytes) {
    throw bad_input({"--sizes"}, "MPI cannot move " + format_size(largest) + " in one call",
                    "use sizes below 8 GiB");
  }
  if (reason) os::progress::note(fmt::format("the backend is {}, because {}", backend, *reason));
  CollectiveSweep sweep = measure_collectives(fleet, placement, spec, stall_limit);
  sweep.backend_reason = reason;
  mark_job_calls(sweep, job);
  return sweep_reply(sweep);
}

}  // namespace

Command collectives_command() {
  return {.name = "collectives",
          .summary = "Time all-reduce and the other collectives on all ranks at once",
          .example = "collectives --hosts hosts.txt --ops all_reduce --sizes 1MiB..1GiB",
          .options = sweep_options(),
          .answer = answer_collectives};
}

}  // namespace shakedown::collectives
