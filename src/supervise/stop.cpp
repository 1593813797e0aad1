#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "core/text.h"
#include "fleet/cluster_options.h"
#include "fleet/fleet.h"
#include "fleet/kubernetes/pods.h"
#include "records/read_record.h"
#include "supervise/commands.h"
#include "supervise/journal.h"
#include "supervise/journal_writer.h"
#include "supervise/moves.h"

namespace shakedown::supervise {
namespace {

// Beyond the grace, for a supervisor to end the job and leave.
constexpr Seconds stop_patience{60};

struct StopOrder {
  os::Path out;
  // Otherwise the one that the supervisor used.
  std::optional<fleet::Launcher> launcher;
  Seconds grace{5};
  // Hosts that do not answer are known to be gone.
  bool are_missing_hosts_gone = false;
};

bool outwait_supervisor(const StopOrder& order, std::optional<JournalWriter>& journal) {
  const os::Path request = order.out / stop_request_name;
  const os::Deadline deadline{order.grace + stop_patience};
  const std::shared_ptr<void> at_exit{nullptr, [&](void*) { ::unlink(request.c_str()); }};
  for (bool was_there = false;; was_there = true) {
    try {
      os::write_file_atomically(request, "");
      journal.emplace(order.out);
      return was_there;
    } catch (const FolderIsTaken& error) {
      if (!deadline.passed()) continue;
      throw could_not_run(fmt::format("{}, and has not stopped", error.what()),
                          "if it is paused, let it go on or kill it; then give this command again");
    }
  }
}

fleet::Launcher noted_launcher(const StopOrder& order) {
  if (order.launcher) return *order.launcher;
  const os::Path path = order.out / launcher_note_name;
  std::optional<fleet::Launcher> launcher = read_record<fleet::Launcher>(path);
  if (!launcher) {
    throw bad_input({path.string()}, "cannot be read, so it is not known how to reach the hosts",
                    "give the --launcher that the job was started with");
  }
  if (launcher->prefix == std::vector<std::string>{"kubectl"})
    launcher->pods =
        kubernetes::shared_pods({.pods = launcher->pod_labels}, launcher->kubectl_args);
  return *launcher;
}

// Throws if it may still run on one of its hosts.
void end_unattended_job(const StopOrder& order, const State& state) {
  const fleet::Launcher launcher = noted_launcher(order);
  if (launcher.takes_agent_along) return;
  const std::vector<std::string>& hosts = state.attempts.back().hosts;
  fleet::require_descriptors_for(hosts.size() + state.spares.size());
  fleet::Fleet fleet{launcher, {}, {.keep_going = true}};
  fleet.succeed(state.run);
  std::map<std::string, fleet::RequestId> requests;
  std::vector<std::string> all = names_of(state.spares);
  all.insert(all.end(), hosts.begin(), hosts.end());
  for (const std::string& host : all) {
    fleet.connect(host);
    requests[host] =
        fleet.ask(host, "end_job", {{"mark", state.run + "/"}, {"grace_s", order.grace.count()}});
  }
  std::vector<std::string> in_doubt;
  std::vector<std::string> causes;
  for (const auto& [host, request] : requests) {
    try {
      const os::Deadline deadline{order.grace + stop_patience + launcher.start_limit};
      if (fleet.await(request, deadline).at("left") == 0) continue;
      causes.push_back(fmt::format("host {} has a process that SIGKILL does not end", host));
    } catch (const Error& error) {
      if (order.are_missing_hosts_gone || std::ranges::count(hosts, host) == 0) continue;
      causes.emplace_back(error.what());
    }
    in_doubt.push_back(host);
  }
  fleet.release();
  // Nothing outlives its pod.
  if (launcher.pods && launcher.pods->remove_all()) return;
  if (in_doubt.empty()) return;
  throw could_not_run(
      fmt::format("the job may still be running on {}: {}", list_briefly(in_doubt), causes[0]),
      "try again once they answer, or add --gone if they are gone for good");
}

void close_journal(JournalWriter& journal, const os::Path& out) {
  const State& state = journal.state();
  const std::string text = "the job was stopped while it had no supervisor";
  if (!state.attempts.back().stopped) {
    journal.add({.event = EventKind::stopped,
                 .text = text,
                 .cause = name_of(StopCause::interrupted),
                 .step = read_status(out).step});
  }
  journal.add({.event = EventKind::torn_down, .text = "the job's processes are gone"});
  journal.add(ended_event(Ending::interrupted, text));
  if (const std::optional<Error> error = journal.flush()) throw Error{*error};
  const Json status = status_of(state, journal.now_s());
  os::write_file_atomically(out / status_name, to_text(status, 2) + "\n");
  forget_launcher(out);
}

// Returns whether a job or a supervisor was there to stop. Throws if either may still be running.
bool stop_supervised_job(const StopOrder& order) {
  if (!has_journal(order.out)) {
    throw bad_input({order.out.string()}, "holds no supervisor's journal",
                    "give the --out folder of a supervised job");
  }
  const std::size_t events_before = read_journal(order.out).size();
  std::optional<JournalWriter> journal;
  const bool had_supervisor = outwait_supervisor(order, journal);
  const State& state = journal.value().state();
  if (state.attempts.empty() || state.attempts.back().torn_down) {
    return had_supervisor || journal.value().events().size() > events_before;
  }
  end_unattended_job(order, state);
  close_journal(journal.value(), order.out);
  return true;
}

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
          {Paragraph{was_running ? "The job is stopped. The same supervise command resumes it."
                                 : "The job was not running."}}};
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
