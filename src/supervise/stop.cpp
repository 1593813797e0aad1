#include "supervise/stop.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/json.h"
#include "core/secrets.h"
#include "core/text.h"
#include "fleet/fleet.h"
#include "fleet/kubernetes/pods.h"
#include "supervise/journal.h"
#include "supervise/journal_writer.h"
#include "supervise/moves.h"
#include "supervise/status.h"

namespace shakedown::supervise {
namespace {

const std::string stop_request_name = "stop-requested";
const std::string launcher_note_name = "launcher.json";
// Beyond the grace, for a supervisor to end the job and leave.
constexpr Seconds stop_patience{60};

// The request is a file, since the supervisor may be on another machine. It lasts no longer than
// the wish: one that is not renewed is void.
constexpr Seconds stop_request_lifetime{30};

bool outwait_supervisor(const StopOrder& order, std::optional<JournalWriter>& journal) {
  const os::Path request = order.out / stop_request_name;
  const os::Deadline deadline{order.grace + stop_patience};
  std::error_code ignored;
  for (bool was_there = false;; was_there = true) {
    try {
      os::write_file_atomically(request, "");
      journal.emplace(order.out);
      std::filesystem::remove(request, ignored);
      return was_there;
    } catch (const Error& error) {
      const bool is_taken = std::string_view(error.what()).starts_with("another supervisor");
      if (is_taken && !deadline.passed()) continue;
      std::filesystem::remove(request, ignored);
      if (!is_taken) throw;
      throw could_not_run(fmt::format("{}, and has not stopped", error.what()),
                          "if it is paused, let it go on or kill it; then give this command again");
    }
  }
}

fleet::Launcher noted_launcher(const StopOrder& order) {
  if (order.launcher) return *order.launcher;
  const os::Path path = order.out / launcher_note_name;
  try {
    auto launcher = parse_json_text(os::read_file(path).value_or("")).get<fleet::Launcher>();
    if (launcher.prefix == std::vector<std::string>{"kubectl"})
      launcher.pods = kubernetes::shared_pods({.pods = launcher.pod_labels}, launcher.kubectl_args);
    return launcher;
  } catch (const Json::exception&) {
    throw bad_input({path.string()}, "cannot be read, so it is not known how to reach the hosts",
                    "give the --launcher that the job was started with");
  }
}

// Returns why, for each of the job's hosts on which it may still run.
std::map<std::string, std::string> end_unattended_job(const StopOrder& order, const State& state) {
  const fleet::Launcher launcher = noted_launcher(order);
  if (launcher.takes_agent_along) return {};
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
  std::map<std::string, std::string> failures;
  for (const auto& [host, request] : requests) {
    try {
      const os::Deadline deadline{order.grace + stop_patience + launcher.start_limit};
      if (fleet.await(request, deadline).at("left") == 0) continue;
      failures[host] = fmt::format("host {} has a process that SIGKILL does not end", host);
    } catch (const Error& error) {
      if (order.are_missing_hosts_gone || std::ranges::count(hosts, host) == 0) continue;
      failures[host] = error.what();
    }
  }
  fleet.release();
  // Nothing outlives its pod.
  if (launcher.pods && launcher.pods->remove_all()) failures.clear();
  return failures;
}

void close_journal(JournalWriter& journal, const os::Path& out) {
  const State& state = journal.state();
  const std::string text = "the job was stopped while it had no supervisor";
  if (!state.attempts.back().stopped) {
    journal.add({.event = EventKind::stopped,
                 .text = text,
                 .cause = name_of(StopCause::interrupted),
                 .step = read_status(out).value("step", std::optional<std::int64_t>{})});
  }
  journal.add({.event = EventKind::torn_down, .text = "the job's processes are gone"});
  journal.add(ended_event(Ending::interrupted, text));
  if (const std::optional<Error> error = journal.flush()) throw Error{*error};
  const Json status = status_of(state, journal.now_s());
  os::write_file_atomically(out / status_name, to_text(status, 2) + "\n");
  forget_launcher(out);
}

}  // namespace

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
  const std::map<std::string, std::string> failures = end_unattended_job(order, state);
  if (!failures.empty()) {
    std::vector<std::string> hosts;
    hosts.reserve(failures.size());
    for (const auto& [host, why] : failures) hosts.push_back(host);
    throw could_not_run(fmt::format("the job may still be running on {}: {}", list_briefly(hosts),
                                    failures.begin()->second),
                        "try again once they answer, or add --gone if they are gone for good");
  }
  close_journal(journal.value(), order.out);
  return true;
}

bool is_asked_to_stop(const os::Path& out) {
  std::error_code missing;
  const auto asked_at = std::filesystem::last_write_time(out / stop_request_name, missing);
  return !missing && std::chrono::file_clock::now() - asked_at < stop_request_lifetime;
}

void note_launcher(const os::Path& out, const fleet::Launcher& launcher) {
  forget_launcher(out);
  // Without the note, `supervise stop` asks for --launcher.
  const std::string words = shell_line(launcher.command_on("", {}));
  if (own_secrets::clean(words) != words) return;
  const os::Path path = out / launcher_note_name;
  const os::Descriptor file{::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  os::write_all(file.get(), to_text(launcher) + "\n");
}

void forget_launcher(const os::Path& out) {
  std::error_code ignored;
  std::filesystem::remove(out / launcher_note_name, ignored);
}

}  // namespace shakedown::supervise
