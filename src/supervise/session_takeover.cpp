// How a supervisor takes over a folder, and any job that an earlier one left running.

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "os/random_token.h"
#include "records/digest.h"
#include "supervise/session.h"

namespace shakedown::supervise {
namespace {

// For the last hosts of a job that is still running on the others.
constexpr Seconds adoption_patience{60};
// A job on one host has no neighbour to tell it that it was cut off and is being replaced.
constexpr Seconds unattended_limit_if_replaceable{600};

std::string command_text_of(const job::JobSpec& job) {
  const auto* command = std::get_if<std::string>(&job.work);
  return command != nullptr ? *command : "the step replay";
}

// FNV-1a, which the first release stored.
std::string first_journal_digest(const std::string& command) {
  std::uint32_t hash = 2166136261U;
  for (const char c : command) hash = (hash ^ static_cast<unsigned char>(c)) * 16777619U;
  return fmt::format("{:08x}", hash);
}

// Commands are told apart without being stored. Unknown for a digest sealed with another key.
std::optional<bool> is_digest_of(const std::string& digest, const job::JobSpec& job) {
  const std::string command = command_text_of(job);
  if (const std::string old = first_journal_digest(command); digest.size() == old.size()) {
    return digest == old;
  }
  const std::optional<std::string> stored = comparable_digest(digest);
  return stored ? std::optional(stored == comparable_digest(short_digest(command))) : std::nullopt;
}

// What its status file says, the earlier supervisor saw last.
JournalEvent predecessor_lost(const State& state, const Status& seen) {
  const bool is_of_this_start = seen.at_s >= state.attempts.back().started_s;
  return {.event = EventKind::stopped,
          .text = "the last supervisor ended while the job ran",
          .cause = name_of(StopCause::supervisor_lost),
          .step = is_of_this_start && seen.at_s >= state.latest_s ? seen.step : std::nullopt,
          .since_s = std::max(seen.at_s, state.latest_s)};
}

}  // namespace

bool Session::is_finished_already() const {
  return state().ended && state().ended->ending() == Ending::finished &&
         is_digest_of(state().job, assignment_.job) == true;
}

void Session::take_over() {
  const std::string job = seal_digest(short_digest(command_text_of(assignment_.job)));
  if (state().ended && state().ended->ending() == Ending::finished) {
    throw bad_input({assignment_.out.string()}, "holds the journal of another, finished job",
                    "give this one a new --out");
  }
  const bool is_new = state().run.empty();
  if (!is_new && is_digest_of(state().job, assignment_.job) == false)
    announcer_.warn("the command has changed since the last start");
  const bool was_running = !state().attempts.empty() && !state().attempts.back().stopped;
  if (was_running) predecessor_loss_ = predecessor_lost(state(), read_status(assignment_.out));
  decide({.event = EventKind::began,
          .text = is_new ? "supervision begins" : "supervision goes on",
          .hosts = assignment_.placement.hosts,
          .spares = assignment_.spares,
          .format = journal_format,
          .version = SHAKEDOWN_VERSION,
          .run = is_new ? os::random_token(16) : state().run,
          .job = job});
  if (assignment_.outlives_supervisor) {
    fleet_.succeed(state().run);
    note_launcher(assignment_.out, assignment_.launcher);
  }
  for (const std::string& host : assignment_.cleared) {
    if (!state().is_out(host)) {
      announcer_.warn(fmt::format("--clear {} does nothing: no such host is cordoned", host));
      continue;
    }
    decide({.event = EventKind::cleared, .text = host + " is cleared, as asked", .host = host});
  }
  const int fewest_slots = std::ranges::min(state().hosts, {}, &Host::slots).slots;
  for (const Host& spare : state().spares) {
    if (spare.slots >= fewest_slots) continue;
    announcer_.warn(fmt::format(
        "the spare {} can replace no host: it has slots={}, and the job's hosts have {}",
        spare.name, spare.slots, fewest_slots));
  }
  for (const Host& host : hosts_in_service()) fleet_.connect(host.name);
  open_checkpoints();
  has_taken_over_ = true;
}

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
      is_digest_of(state().attempts.back().job, assignment_.job) == false ||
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
    pause_for(Seconds{1});
    for (const auto& [host, reason] : missing) fleet_.connect(host);
  }
}

void Session::adopt_job() {
  const std::size_t attempt = state().attempts.size();
  job::Start order{.placement = assignment_.placement, .scratch = scratch_, .is_adopted = true};
  order.placement.hosts = state().hosts;
  order.resumed_step = state().attempts.back().resumed_step;
  const SavedOutput saved = take_up_saved_output(output_file_of(assignment_.out, attempt));
  fleet_.adopt(job_terms(), saved.until_s);
  job_ = std::make_unique<RunningJob>(fleet_, assignment_, journal_, announcer_, order);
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
