// What becomes of a job that an earlier supervisor left running.

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "supervise/job_digest.h"
#include "supervise/saved_output.h"
#include "supervise/session.h"

namespace shakedown::supervise {
namespace {

// For the last hosts of a job that is still running on the others.
constexpr Seconds adoption_patience{60};
// A job on one host has no neighbour to tell it that it was cut off and is being replaced.
constexpr Seconds unattended_limit_if_replaceable{600};

// A command's digest is sealed anew by each supervisor, so it cannot be part of the job's name.
bool last_start_had_another_command(const JournalEvents& events, const job::JobSpec& job) {
  std::string latest;
  std::string of_the_start;
  for (const JournalEvent& event : events) {
    if (event.event == EventKind::began) latest = event.job.value_or("");
    if (event.event == EventKind::started) of_the_start = latest;
  }
  return is_digest_of(of_the_start, job) == false;
}

}  // namespace

fleet::JobTerms Session::job_terms() const {
  const Options& options = assignment_.options;
  const bool may_be_replaced_unseen =
      state().hosts.size() == 1 && state().spares.empty() &&
      make_provider(options.provider, assignment_.launcher.pods)->can_replace();
  return {.name = fmt::format("{}/{}", state().run, state().attempts.size()),
          .hosts = state().hosts,
          .witnesses = state().spares,
          .is_exclusive = true,
          .unattended_limit = may_be_replaced_unseen ? std::min(options.unattended_limit,
                                                                unattended_limit_if_replaceable)
                                                     : options.unattended_limit};
}

bool Session::finds_job_running() {
  const Hosts hosts = hosts_in_service();
  // MPI's own daemons are started as mpirun asks for them, which it does only once.
  if (!assignment_.outlives_supervisor ||
      !std::holds_alternative<std::string>(assignment_.job.work) ||
      last_start_had_another_command(journal_.events(), assignment_.job) ||
      names_of(hosts) != state().attempts.back().hosts) {
    return false;
  }
  const std::string job = job_terms().name;
  for (const os::Deadline patience{adoption_patience};;) {
    const std::map<std::string, std::string> missing = await_agents(hosts);
    const bool others_hold_it = std::ranges::all_of(hosts, [&](const Host& host) {
      return missing.contains(host.name) || (fleet_.inherited_job(host.name) == job &&
                                             fleet_.facts(host.name).version == SHAKEDOWN_VERSION);
    });
    if (missing.empty() || !others_hold_it) return others_hold_it;
    if (missing.size() == hosts.size() || patience.passed() || must_leave()) return false;
    announcer_.warn(fmt::format("{}; trying again, since the job still runs on the others",
                                missing.begin()->second));
    const os::Deadline pause{Seconds{1}};
    wait_until([&] { return pause.passed(); });
    for (const auto& [host, reason] : missing) fleet_.connect(host);
  }
}

void Session::adopt_job() {
  const std::size_t attempt = state().attempts.size();
  job::Start order{.placement = assignment_.placement, .scratch = scratch_, .is_adopted = true};
  order.placement.hosts = state().hosts;
  for (const JournalEvent& event : journal_.events()) {
    if (event.event == EventKind::started) order.resumed_step = event.step.value_or(0);
  }
  const SavedOutput saved = take_up_saved_output(output_file_of(assignment_.out, attempt));
  fleet_.adopt(job_terms(), saved.until_s);
  job_ = std::make_unique<RunningJob>(fleet_, assignment_, journal_, order);
  job_->recall(saved);
  note({.event = EventKind::adopted,
        .text = fmt::format("start {} is still running, and goes on", attempt),
        .attempt = static_cast<int>(attempt)});
  note(watch());
}

void Session::sweep_up_after_predecessor() {
  const Attempt last = state().attempts.back();
  Hosts hosts;
  for (const std::string& name : last.hosts) {
    if (state().is_out(name)) continue;
    hosts.push_back({.name = name});
    fleet_.connect(name);
  }
  const std::size_t missing = await_agents(hosts).size();
  // Nothing tells them to end it, and they cannot tell us from an outage.
  if (missing == hosts.size() && missing > 0 && !must_leave() &&
      !assignment_.launcher.takes_agent_along) {
    throw could_not_run(
        fmt::format("the last start may still be running on {}, and none of them answers",
                    list_briefly(names_of(hosts))),
        fmt::format("try again once they do; if they are gone for good, say so with `shakedown "
                    "supervise stop {} --gone`",
                    shell_quote(assignment_.out.string())));
  }
  if (missing > 0 && must_leave()) {
    throw could_not_run("the supervisor was told to stop before all hosts had answered",
                        "end what is left with `shakedown supervise stop`");
  }
  fleet_.release();
  const Replies swept = end_job_on(hosts, Seconds{0});
  const os::Deadline old_lease{assignment_.options.silence_limit + Seconds{0.5}};
  // In a container of its own, a new agent cannot see the old processes.
  const bool saw_all = assignment_.launcher.start_limit == Seconds{0} &&
                       std::ranges::all_of(last.hosts, [&](const auto& host) {
                         return swept.contains(host) && swept.at(host).at("left") == 0;
                       });
  wait_until([&] { return saw_all || old_lease.passed(); });
  const std::vector<std::string> undying = hosts_with_processes_left(swept);
  if (predecessor_loss_) decide(*std::exchange(predecessor_loss_, std::nullopt));
  note({.event = EventKind::torn_down,
        .text = undying.empty() ? "nothing is left of the last start"
                                : "killed processes have not ended on " + list_briefly(undying)});
}

void Session::succeed_predecessor() {
  if (predecessor_loss_ && finds_job_running()) return adopt_job();
  const Hosts hosts = hosts_in_service();
  const std::map<std::string, std::string> missing = await_agents(hosts);
  const bool is_first = state().attempts.empty();
  if (!missing.empty() && !must_leave() &&
      (missing.size() == hosts.size() || (is_first && 2 * missing.size() > hosts.size()))) {
    throw could_not_run(missing.begin()->second,
                        "check that the hosts are up, and that the launcher can run a command "
                        "there without a prompt");
  }
  if (!is_first && !state().attempts.back().torn_down) sweep_up_after_predecessor();
  fleet_.release();
  if (must_leave()) return;
  for (const auto& [host, reason] : missing) decide(cordon_event(host, reason, true));
}

}  // namespace shakedown::supervise
