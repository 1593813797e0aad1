#include "core/json.h"
#include "fleet/cluster_options.h"
#include "supervise/commands.h"
#include "supervise/stop.h"

namespace shakedown::supervise {
namespace {

Reply answer_supervise_stop(const Arguments& arguments) {
  StopOrder order{.out = arguments.text("DIR"),
                  .grace = arguments.parsed("--grace", parse_duration),
                  .are_missing_hosts_gone = arguments.has("--gone")};
  if (arguments.has("--launcher") || arguments.has("--launcher-args") || arguments.has("--wrap")) {
    order.launcher = fleet::launcher_from(arguments);
  }
  const bool was_running = stop_supervised_job(order);
  return {.json = {{"was_running", was_running}},
          .text = was_running ? "the job is stopped; the same supervise command resumes it\n"
                              : "the job was not running\n"};
}

}  // namespace

Command supervise_stop_command() {
  std::vector<Option> options = fleet::with_cluster_options(
      {{.name = "DIR", .help = "The supervisor's --out", .required = true},
       {"--grace", "TIME", "From SIGTERM to SIGKILL, for a job without a supervisor", "5s"},
       {"--gone", "", "Take the hosts that do not answer for gone, and the job with them"}});
  std::erase_if(options, [](const Option& option) { return option.name == "--hosts"; });
  return {.name = "supervise stop",
          .summary = "End a supervised job, whether or not its supervisor is still running",
          .example = "supervise stop run",
          .options = options,
          .answer = answer_supervise_stop};
}

}  // namespace shakedown::supervise
