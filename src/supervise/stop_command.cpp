#include <algorithm>

#include "fleet/cluster_options.h"
#include "supervise/commands.h"
#include "supervise/stop.h"

namespace shakedown::supervise {
namespace {

struct StopAnswer {
  bool was_running = false;
};
SHAKEDOWN_FIELDS(StopAnswer, was_running)

SettingList stop_settings(StopOrder& o) {
  return {{"grace", as_time(o.grace), "From SIGTERM to SIGKILL, for a job without a supervisor"},
          {"gone", as_switch(o.are_missing_hosts_gone),
           "Take the hosts that do not answer for gone, and the job with them"}};
}

Answer<StopAnswer> answer_supervise_stop(const Arguments& arguments) {
  StopOrder order{.out = arguments.text("DIR")};
  read_flags(stop_settings(order), arguments);
  if (fleet::has_launcher_flags(arguments)) order.launcher = fleet::launcher_from(arguments);
  const bool was_running = stop_supervised_job(order);
  return {{was_running},
          {Paragraph{was_running ? "the job is stopped; the same supervise command resumes it"
                                 : "the job was not running"}}};
}

}  // namespace

Command supervise_stop_command() {
  std::vector<Option> options = flags_of<fleet::LauncherOptions>();
  options.push_back({.name = "DIR", .help = "The supervisor's --out", .required = true});
  StopOrder defaults;
  std::ranges::move(flags_of(stop_settings(defaults)), std::back_inserter(options));
  return {.name = "supervise stop",
          .summary = "End a supervised job, whether or not its supervisor is still running",
          .example = "supervise stop run",
          .options = options,
          .answer = answer_supervise_stop};
}

}  // namespace shakedown::supervise
