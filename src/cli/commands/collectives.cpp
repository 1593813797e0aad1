#include "stages/collectives.h"

#include <fmt/format.h>

#include "cli/cluster_options.h"
#include "cli/commands.h"
#include "cli/reply_error.h"
#include "cli/sweep_request.h"
#include "collective/worker_protocol.h"
#include "core/text.h"
#include "os/progress.h"
#include "report/collective_table.h"
#include "stages/collectives/backend.h"
#include "stages/collectives/of_job.h"
#include "verdict/curves.h"

namespace shakedown::cli {
namespace {

std::string sweep_text(const CollectiveSweep& sweep) {
  if (sweep.rows.empty()) return "";
  std::string text =
      fmt::format("{} over {}; each time is the slowest rank's\n\n{}",
                  counted(static_cast<std::size_t>(sweep.rows[0].ranks), "rank"),
                  sweep.library.value_or(sweep.backend),
                  report::to_terminal(report::collective_table(sweep.rows, sweep.job)));
  if (!sweep.groups.empty()) text += "\n" + report::to_terminal(report::group_table(sweep.groups));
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
  if (const std::size_t wrong_rows = verdict::rows_with_wrong_results(sweep); wrong_rows > 0) {
    reply.text += fmt::format("\nWRONG RESULTS in {}. Do not train on these hosts.\n",
                              counted(wrong_rows, "row"));
    reply.exit = ExitCode::rejected;
  }
  return reply;
}

Reply answer_collectives(const Arguments& arguments) {
  auto [placement, spec, job, stall_limit] = sweep_request_from(arguments);
  launch::Fleet fleet = start_fleet(arguments, placement.hosts);
  const auto [backend, reason] = stages::choose_backend(fleet, {placement}, spec.backend);
  spec.backend = backend;
  if (const Bytes largest{spec.sizes_bytes.back()};
      backend == collective::backend::mpi && largest.count > collective::largest_mpi_size_bytes) {
    throw bad_input({"--sizes"}, "MPI cannot move " + format_size(largest) + " in one call",
                    "use sizes below 8 GiB");
  }
  if (reason) os::progress::note(fmt::format("the backend is {}, because {}", backend, *reason));
  CollectiveSweep sweep = stages::measure_collectives(fleet, placement, spec, stall_limit);
  sweep.backend_reason = reason;
  stages::mark_job_calls(sweep, job);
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

}  // namespace shakedown::cli
