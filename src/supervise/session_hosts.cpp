#include <fmt/format.h>

#include <utility>

#include "core/text.h"
#include "fleet/kubernetes/pods.h"
#include "supervise/health.h"
#include "supervise/session.h"

namespace shakedown::supervise {
namespace {

// An agent bounds its own work, so this is for one that is stuck in the kernel.
constexpr Seconds agent_task_allowance{30};
// When no host at all answers, the fault is likely on this side.
constexpr Seconds outage_limit{600};

}  // namespace

std::vector<std::string> Session::hosts_with_processes_left(const Replies& replies) {
  std::vector<std::string> hosts;
  for (const auto& [host, reply] : replies) {
    if (reply.at("left") != 0) hosts.push_back(host);
  }
  return hosts;
}

Hosts Session::hosts_in_service() const {
  Hosts hosts = state().hosts;
  std::erase_if(hosts, [&](const Host& host) { return state().is_out(host.name); });
  return hosts;
}

Session::Replies Session::ask_all(const Hosts& hosts, const std::string& task,
                                  const Json& arguments, Seconds limit) {
  std::map<std::string, fleet::RequestId> requests;
  for (const Host& host : hosts) {
    if (fleet_.is_ready(host.name)) requests[host.name] = fleet_.ask(host.name, task, arguments);
  }
  os::Deadline deadline{limit + agent_task_allowance};
  os::Deadline patience_to_leave{limit + assignment_.options.silence_limit};
  Replies replies;
  for (const auto& request : requests) {
    wait_until([&] {
      if (!must_leave()) patience_to_leave = os::Deadline{patience_to_leave.span()};
      if (patience_to_leave.passed()) fleet_.stop_waiting();
      if (fleet_.is_away(request.first)) deadline = os::Deadline{deadline.span()};
      return fleet_.is_answered(request.second) || deadline.passed() ||
             (must_leave() && task != "end_job");
    });
    try {
      replies[request.first] = fleet_.await(request.second, os::Deadline{Seconds{0}});
    } catch (const Error&) {
      continue;  // The caller misses the answer.
    }
  }
  return replies;
}

std::map<std::string, std::string> Session::await_agents(const Hosts& hosts) {
  const Seconds since = os::steady_now();
  std::optional<os::Deadline> stragglers;
  wait_until([&] {
    std::size_t ready = 0;
    std::size_t lost = 0;
    for (const Host& host : hosts) {
      ready += fleet_.is_ready(host.name) && !fleet_.is_away(host.name) ? 1 : 0;
      lost += fleet_.is_lost(host.name) ? 1 : 0;
    }
    if (!stragglers && 2 * ready >= hosts.size()) {
      stragglers.emplace(assignment_.options.silence_limit + assignment_.launcher.start_limit +
                         3 * (os::steady_now() - since));
    }
    // A pod's start has limits of its own, and may have an image to pull.
    if (const auto& pods = assignment_.launcher.pods;
        pods &&
        std::ranges::any_of(hosts, [&](auto& host) { return pods->is_starting(host.name); }))
      stragglers.reset();
    return ready + lost >= hosts.size() || (stragglers && stragglers->passed()) || must_leave();
  });
  fleet_.require_own_resources();
  std::map<std::string, std::string> missing;
  for (const Host& host : hosts) {
    if (fleet_.is_ready(host.name)) continue;
    const std::optional<Error> loss = fleet_.loss(host.name);
    missing[host.name] =
        loss ? loss->what() : fmt::format("host {} does not answer, and the others do", host.name);
  }
  return missing;
}

Session::Replies Session::end_job_on(const Hosts& hosts, Seconds grace) {
  const std::string mark = state().run + "/";
  Replies replies = ask_all(hosts, "end_job", {{"mark", mark}, {"grace_s", grace.count()}}, grace);
  // Stuck on several hosts at once, they wait for something shared, such as a file system.
  if (const std::vector<std::string> stuck = hosts_with_processes_left(replies); stuck.size() > 1) {
    announcer_.warn("killed processes have not ended on " + list_briefly(stuck) +
                    "; waiting for them, since shared storage may have stalled");
  }
  for (const os::Deadline outage{outage_limit};
       hosts_with_processes_left(replies).size() > 1 && !outage.passed() && !must_leave();) {
    const Replies earlier = std::exchange(replies, ask_all(hosts, "end_job", {{"mark", mark}}));
    // Only the first answer saw the job as the fault left it.
    for (auto& [host, reply] : replies) {
      if (earlier.contains(host)) reply["stopped"] = earlier.at(host).at("stopped");
    }
  }
  return replies;
}

// A lost host ends its share by itself.
void Session::await_fence(const Hosts& hosts) {
  for (const Host& host : hosts) {
    wait_until([&] {
      const Seconds left = fleet_.is_lost(host.name) ? fleet_.lease_left(host.name) : Seconds{0};
      if (left <= 2 * assignment_.options.silence_limit) return left == Seconds{0};
      const std::string cause =
          fmt::format("the job may still be running on {}, which does not answer", host.name);
      if (!must_leave()) {
        announcer_.warn(cause + "; nothing is started before --unattended-limit has ended it");
        return false;
      }
      throw could_not_run(cause, fmt::format("once it does, run `shakedown supervise stop {}`",
                                             shell_quote(assignment_.out.string())));
    });
  }
}

void Session::tear_down() {
  const JournalEvent stopped = state().attempts.back().stopped.value_or(JournalEvent{});
  while (
      job_ && stopped.stop_cause() == StopCause::crash &&
      job_->may_say_more(Seconds{now_s() - stopped.at_s}, state().restarts_without_progress > 0)) {
    job_->listen(os::Deadline{Seconds{0.02}});
  }
  const Hosts hosts = hosts_in_service();
  const Seconds grace = is_meant(stopped.stop_cause()) ? assignment_.options.grace : Seconds{0};
  fleet_.stop_vouching();
  const Replies replies = end_job_on(hosts, grace);
  std::map<std::string, std::string> found_stopped;
  for (const auto& [host, reply] : replies) {
    if (reply.at("stopped").is_string()) found_stopped[host] = reply.at("stopped");
  }
  Symptoms symptoms;
  if (job_) {
    job_->collect_remains();
    symptoms = job_->symptoms(found_stopped);
    add_culprits(symptoms, stopped);
    job_->save_output(true);
    for (const TransportFault& fault : job_->transport_faults()) announcer_.warn(fault.cause);
    job_.reset();
  }
  std::optional<std::string> lost_by_us;
  // Whoever fell first, it was for want of a host that only our connection had lost.
  for (const Host& host : hosts) {
    const std::optional<fleet::LossKind> kind = fleet_.loss_kind(host.name);
    if (kind != fleet::LossKind::ours && kind != fleet::LossKind::unexplained) continue;
    symptoms = {.text = fmt::format("our connection to {} was lost", host.name)};
    if (kind == fleet::LossKind::ours) lost_by_us = host.name;
  }
  if (const std::vector<std::string> undying = hosts_with_processes_left(replies); !undying.empty())
    symptoms = {undying, "", "it has a process that SIGKILL does not end", true};
  await_fence(hosts);
  fleet_.release();
  note({.event = EventKind::torn_down,
        .text = "the job's processes are gone",
        .host = lost_by_us,
        .details = {{"symptoms", symptoms}}});
}

std::map<std::string, std::string> Session::hosts_that_stay_lost() {
  const Hosts hosts = hosts_in_service();
  Hosts lost = hosts;
  std::erase_if(lost, [&](const Host& host) { return fleet_.is_ready(host.name); });
  const bool is_general = 2 * lost.size() > hosts.size() && lost.size() > 1;
  const bool have_died = std::ranges::all_of(
      lost, [&](const Host& host) { return fleet_.loss_kind(host.name) == fleet::LossKind::died; });
  for (const os::Deadline outage{outage_limit};;) {
    std::map<std::string, std::string> reasons;
    for (const Host& host : lost) {
      if (const auto loss = fleet_.loss(host.name)) reasons[host.name] = loss->what();
      // One that fell silent alone has had its time to answer.
      if (!is_general && fleet_.fell_silent(host.name)) continue;
      fleet_.connect(host.name,
                     assignment_.options.silence_limit + assignment_.launcher.start_limit);
    }
    std::map<std::string, std::string> missing = await_agents(hosts);
    for (auto& [host, reason] : missing) {
      if (reasons.contains(host)) reason = reasons.at(host);
    }
    const bool is_outage = is_general && missing.size() == hosts.size() && !have_died &&
                           std::ranges::none_of(state().spares, [&](const Host& spare) {
                             return fleet_.is_ready(spare.name) && !fleet_.is_away(spare.name);
                           });
    if (!is_outage || must_leave()) return missing;
    announcer_.warn("no host answers, so the fault may be this machine's; trying again");
    if (outage.passed()) {
      throw could_not_run("no host has answered for " + format_duration(outage_limit),
                          "check this machine's network, and give the same command again");
    }
    pause_for(Seconds{1});
  }
}

bool Session::all_hosts_answer() {
  const std::map<std::string, std::string> lost = hosts_that_stay_lost();
  if (must_leave()) return false;
  for (const auto& [host, reason] : lost) decide(cordon_event(host, reason, true));
  return lost.empty();
}

void Session::judge() {
  const Attempt last = state().attempts.back();
  const Json seen = last.torn_down ? last.torn_down->details : Json::object();
  auto symptoms = seen.value("symptoms", Symptoms{});
  Findings findings{.lost = hosts_that_stay_lost()};
  if (must_leave()) return;
  Hosts hosts = hosts_in_service();
  std::erase_if(hosts, [&](const Host& host) { return findings.lost.contains(host.name); });
  const std::optional<StopCause> cause = last.stop_cause();
  const bool is_stuck = cause == StopCause::hang && state().restarts_without_progress > 0;
  const bool wants_group_tests =
      (cause == StopCause::slowdown || (is_stuck && symptoms.hosts.empty())) &&
      symptoms.signature != stopped_signature && findings.lost.empty();
  const Replies devices = ask_all(hosts, "fabric_devices", Json::object());
  const PreflightOptions checks = checks_after_failure(
      assignment_.preflight, std::ranges::any_of(devices, [](const auto& host) {
        return host.second.value("efa", false);
      }));
  std::vector<HostOutput> examined;
  std::future<void> tests = std::async(std::launch::async, [&] {
    examined = examine_hosts(fleet_, hosts, checks);
    findings.unfit = unfit_hosts(examined, checks);
    if (wants_group_tests)
      findings.unfit.merge(slow_hosts_among(fleet_, hosts, assignment_.topology));
  });
  wait_until([&] { return tests.wait_for(Seconds{0}) == std::future_status::ready; });
  tests.get();
  for (const HostOutput& host : examined) warn_of_unmade_checks(host, checks, announcer_);
  std::erase_if(examined,
                [&](const auto& host) { return findings.unfit.contains(host.host.name); });
  spares_.compare_with(std::move(examined));
  if (const auto fault = checkpoints_ ? checkpoints_->folder_fault() : std::nullopt)
    findings.excuse = fault->what();
  decide(assign_blame(state(), symptoms, findings));
}

void Session::replace(Move move) {
  JournalEvent& replaced = move.events.back();
  Hosts joining = replaced.hosts;
  std::erase_if(joining, [&](const Host& host) { return has_host(state().hosts, host.name); });
  const Options& options = assignment_.options;
  const double since_s = now_s();
  // Without a command to run, this still shows that the spare answers.
  const os::ProcessSpec spec{{"/bin/sh", "-c", options.prepare.value_or(":")},
                             assignment_.placement.env};
  const Replies replies =
      ask_all(joining, "run_tool",
              {{"program", "/bin/sh"}, {"spec", spec}, {"limit_s", options.prepare_limit.count()}},
              options.prepare_limit);
  if (must_leave()) return;
  for (const Host& host : joining) {
    const Json reply = replies.contains(host.name) ? replies.at(host.name) : Json::object();
    if (reply.value("output", ToolOutput{}).exit_code == 0) continue;
    const std::string said{split(trim(reply.value("text", "")), '\n').back()};
    const std::string reason =
        reply.empty() ? "it does not answer" : "its preparation failed: " + in_quotes(said);
    for (JournalEvent& event : spares_.reject(host.name, reason)) note(std::move(event));
    return;
  }
  if (options.prepare) replaced.took_s = now_s() - since_s;
  for (const JournalEvent& event : move.events) decide(event);
}

}  // namespace shakedown::supervise
