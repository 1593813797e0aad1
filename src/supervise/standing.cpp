#include "supervise/standing.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <thread>

#include "core/calendar.h"
#include "core/text.h"
#include "document/cells.h"
#include "os/clock.h"
#include "os/own_addresses.h"
#include "supervise/journal.h"
#include "supervise/journal_writer.h"

namespace shakedown::supervise {
namespace {

bool is_a_consequence(EventKind kind) {
  using enum EventKind;
  return kind == blamed || kind == benched || kind == cordoned || kind == cleared ||
         kind == replaced || kind == shrunk || kind == reordered || kind == waiting;
}

bool is_an_incident(const JournalEvent& event) {
  const std::optional<StopCause> cause = event.stop_cause();
  return event.event == EventKind::slowed || event.event == EventKind::stalled ||
         (event.event == EventKind::stopped && cause != StopCause::finished && !is_meant(cause));
}

Incident incident_of(const JournalEvent& event, int attempt) {
  return {.at_s = event.at_s,
          .cause = event.cause.value_or(
              name_of(event.event == EventKind::stalled ? StopCause::hang : StopCause::slowdown)),
          .step = event.step,
          .text = event.text,
          .attempt = attempt,
          .stopped = event.event == EventKind::stopped,
          .culprits = culprits_in(event),
          .places = event.details.value("places", std::vector<diagnose::Crowd>{}),
          .evidence = event.details.value("evidence", std::optional<std::string>{})};
}

// The oldest first.
std::vector<Incident> incidents_in(const JournalEvents& events) {
  std::vector<Incident> incidents;
  int attempt = 0;
  for (const JournalEvent& event : events) {
    if (event.event == EventKind::started) ++attempt;
    if (is_an_incident(event)) {
      Incident incident = incident_of(event, attempt);
      // More news of one slowdown or stall, or the stop that it leads to.
      if (!incidents.empty() && incidents.back().attempt == attempt &&
          incidents.back().cause == incident.cause && !incidents.back().stopped &&
          !incidents.back().is_over &&
          (incident.cause != name_of(StopCause::hang) || incidents.back().step == incident.step)) {
        incident.at_s = incidents.back().at_s;
        incident.consequences = incidents.back().consequences;
        incidents.pop_back();
      }
      incidents.push_back(std::move(incident));
    } else if (event.event == EventKind::sped_up) {
      for (Incident& slowdown : incidents) {
        if (slowdown.attempt != attempt || slowdown.cause != name_of(StopCause::slowdown) ||
            slowdown.is_over)
          continue;
        slowdown.is_over = true;
        slowdown.consequences.push_back(event.text);
      }
    } else if (!incidents.empty() && is_a_consequence(event.event)) {
      // A blame or a cordon often repeats what happened.
      const std::string& known = incidents.back().text;
      if (event.text != known) {
        incidents.back().consequences.push_back(replace_all(event.text, ": " + known, ""));
      }
    }
  }
  return incidents;
}

// The journal is the truth. status.json adds the steps since its last event.
Status latest_status(const os::Path& folder, const State& state) {
  const Status seen = read_status(folder);
  Status status =
      status_of(state, state.ended ? state.ended->at_s : std::max(seen.at_s, state.latest_s));
  if (status.state != RunState::running) return status;
  const Attempt& attempt = state.attempts.back();
  if (seen.at_s < attempt.started_s || !seen.step) {
    status.state = RunState::starting;
    if (!attempt.checkpoints.empty()) status.step = attempt.checkpoints.back().step;
    return status;
  }
  status.step = seen.step;
  status.total_steps = seen.total_steps;
  status.step_time_s = seen.step_time_s;
  status.last_step_at_s = seen.last_step_at_s;
  return status;
}

void add_checkpoints_seen(const JournalEvents& events, Standing& standing) {
  for (const JournalEvent& event : events) {
    const EventKind kind = event.event;
    if (kind == EventKind::checkpoint) {
      standing.checkpoint = {event.checkpoint.value_or(""), event.step, event.at_s};
    } else if (kind == EventKind::started) {
      // It may have fallen back, or found none.
      if (!event.checkpoint) {
        standing.checkpoint.reset();
      } else if (!standing.checkpoint || standing.checkpoint->name != event.checkpoint) {
        standing.checkpoint = {*event.checkpoint, event.step};
      }
    } else if (kind == EventKind::checkpoint_durable) {
      standing.durable_checkpoint = {event.details.value("name", ""),
                                     event.details.value("step", std::optional<std::int64_t>{}),
                                     event.at_s};
    }
  }
}

std::string step_in_words(const Standing& standing) {
  if (!standing.summary.step) return unknown;
  return std::to_string(*standing.summary.step) +
         (standing.total_steps ? fmt::format(" of {}", *standing.total_steps) : "");
}

std::string running_headline(const Standing& standing) {
  const Incident last = standing.incidents.empty() ? Incident{} : standing.incidents.back();
  if (last.cause == name_of(StopCause::hang) && !last.stopped &&
      standing.last_step_at_s < last.at_s) {
    return fmt::format("Since step {}, {}.", step_in_words(standing), last.text);
  }
  if (!standing.summary.step) return "The job is running, but no step of it has been read.";
  const Seconds pause{standing.at_s - standing.last_step_at_s.value_or(standing.at_s)};
  if (pause.count() > std::max(5.0, 5 * standing.step_time_s.value_or(0))) {
    return fmt::format("The job has shown no step for {}, since step {}.", format_duration(pause),
                       step_in_words(standing));
  }
  return fmt::format("The job is running{}, at step {}{}.", standing.slowdown ? " slowly" : "",
                     step_in_words(standing), standing.slowdown ? ": " + *standing.slowdown : "");
}

void add_headline(const os::Path& folder, const State& state, Standing& standing) {
  const std::string out = shell_quote(folder.string());
  const std::string since = format_utc(standing.at_s);
  const Attempt last = state.attempts.empty() ? Attempt{} : state.attempts.back();
  const std::string why = last.stopped ? ": " + last.stopped->text : "";
  std::string& headline = standing.headline;
  if (standing.state == RunState::dead) {
    headline = fmt::format("The supervisor is dead, and was last seen at {}. {}", since,
                           state.attempts.empty() || last.torn_down
                               ? "The job is not running."
                               : "The job may still be running, but nothing would recover it.");
    standing.next_step = fmt::format(
        "give the same supervise command again to carry on, or end the job with `shakedown "
        "supervise stop {}`",
        out);
  } else if (standing.state == RunState::silent) {
    headline = fmt::format("The supervisor has done nothing since {}, though it exists.", since);
    standing.next_step = "if it is paused, let it go on; otherwise kill it and start it again";
  } else if (state.ended) {
    const bool is_finished = state.ended->ending() == Ending::finished;
    headline = is_finished && !last.stop_details.is_early.value_or(false)
                   ? "The job is finished."
                   : fmt::format("The job has ended: {}.", state.ended->text);
    standing.next_step = state.ended->details.value("next_step", std::optional<std::string>{});
  } else if (standing.state == RunState::waiting) {
    headline = "The job is not running, and waits for a spare host.";
    standing.next_step = "add a host to the --spares file";
  } else if (standing.state == RunState::recovering) {
    headline = fmt::format("The job has stopped, and the supervisor is at work on it{}.", why);
  } else if (standing.state == RunState::starting) {
    headline = state.attempts.empty()
                   ? "The supervisor is preparing the job's first start."
                   : fmt::format("The job was started {} ago, and has shown no step yet.",
                                 format_duration(Seconds{standing.at_s - last.started_s}));
  } else {
    headline = running_headline(standing);
  }
}

std::string checkpoint_in_words(const std::optional<CheckpointSeen>& seen, const Standing& of) {
  if (!seen) return "none seen";
  if (!seen->at_s) return seen->name;
  if (of.state >= RunState::ended) return seen->name + ", at " + format_utc(*seen->at_s);
  return fmt::format("{}, {} ago", seen->name,
                     format_duration(Seconds{std::max(of.at_s - *seen->at_s, 0.0)}));
}

Standing standing_of(const SupervisedFolder& run, const os::Path& folder, Presence presence) {
  const Status status = latest_status(folder, run.state);
  Standing standing{.state = status.state,
                    .summary = {status},
                    .at_s = status.at_s,
                    .total_steps = status.total_steps,
                    .step_time_s = status.step_time_s,
                    .last_step_at_s = status.last_step_at_s,
                    .slowdown = run.state.slowdown,
                    .incidents = incidents_in(run.events)};
  add_checkpoints_seen(run.events, standing);
  // Where steps cannot be read, a checkpoint shows that the job is under way.
  if (standing.state == RunState::starting && !run.state.attempts.empty() &&
      (run.state.attempts.back().last_checkpoint_s || run.state.attempts.back().working_since_s)) {
    standing.state = RunState::running;
  }
  if (!run.state.ended && presence != Presence::alive) {
    standing.state = presence == Presence::gone ? RunState::dead : RunState::silent;
  } else if (run.state.deadline_s) {
    standing.deadline_in = Seconds{std::max(*run.state.deadline_s - status.at_s, 0.0)};
  }
  if (standing.state == RunState::running && status.step && status.total_steps &&
      status.step_time_s) {
    const auto steps = std::max<std::int64_t>(*status.total_steps - *status.step, 0);
    // With the share of time that checkpoints have taken so far.
    const double saving =
        status.time.useful > Seconds{0} ? status.time.checkpoint / status.time.useful : 0;
    standing.time_left = Seconds{static_cast<double>(steps) * *status.step_time_s * (1 + saving)};
  }
  add_headline(folder, run.state, standing);
  return standing;
}

constexpr Seconds pulse_lifetime{10};
// The age of a pulse is no proof, since two machines' clocks may differ.
constexpr Seconds shortest_pulse_wait{3};

enum class LockState { held, free, unknown };

LockState state_of_lock(const os::Path& path) {
  const os::Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (file && ::flock(file.get(), LOCK_SH | LOCK_NB) == 0) return LockState::free;
  return errno == EWOULDBLOCK ? LockState::held : LockState::unknown;
}

}  // namespace

SupervisedFolder read_supervised_folder(const os::Path& folder) {
  // First, so that a supervisor that ends meanwhile is not taken for dead.
  const Presence presence =
      presence_of(folder / journal_name, folder / status_name, "supervisor_host");
  SupervisedFolder run{.events = read_journal(folder)};
  try {
    run.state = state_after(run.events);
    run.standing = standing_of(run, folder, presence);
  } catch (const Json::exception& error) {
    throw bad_input({(folder / journal_name).string()},
                    fmt::format("an event is damaged: {}", error.what()),
                    "restore the file from a copy");
  }
  return run;
}

Table standing_table(const Standing& standing) {
  const Summary& summary = standing.summary;
  const auto listed = [](const std::vector<std::string>& hosts) {
    return hosts.empty() ? "none" : list_briefly(hosts);
  };
  Table table;
  const auto add = [&](const char* name, const auto& text) { table.rows.push_back({name, text}); };
  add("step", step_in_words(standing));
  if (standing.step_time_s) add("pace", duration_or_unknown(standing.step_time_s) + " a step");
  add("goodput",
      fmt::format("{} over {}, with {}",
                  summary.goodput ? fmt::format("{:.1f}%", 100 * *summary.goodput) : unknown,
                  format_duration(summary.time.wall),
                  counted(static_cast<std::size_t>(summary.restarts), "restart")));
  if (standing.state == RunState::running) {
    add("time left", standing.time_left ? "about " + format_duration(*standing.time_left)
                                        : "unknown, since the job's log names no total of steps");
  }
  if (standing.deadline_in) {
    add("deadline",
        "in " + format_duration(*standing.deadline_in) +
            (standing.time_left > standing.deadline_in ? ", before the last step" : ""));
  }
  add("finished checkpoint", checkpoint_in_words(standing.checkpoint, standing));
  add("durable checkpoint", checkpoint_in_words(standing.durable_checkpoint, standing));
  add("hosts", listed(summary.hosts));
  add("spares", listed(summary.spares));
  if (!summary.benched.empty()) add("set aside on suspicion", listed(summary.benched));
  if (!summary.cordoned.empty()) add("cordoned", listed(summary.cordoned));
  for (const std::string& what : summary.unchecked) add("not checked", what);
  return table;
}

Presence presence_of(const os::Path& lock, const os::Path& pulse, const std::string& machine_key) {
  const LockState state = state_of_lock(lock);
  const std::optional<std::string> text = os::read_file(pulse);
  const Json seen = try_json_text(text.value_or(""));
  if (!seen.contains("at_s") || !seen["at_s"].is_number() ||
      seen.value("state", Json()) == "ended") {
    return state == LockState::held ? Presence::alive : Presence::gone;
  }
  const Seconds age{os::wall_clock_s() - seen["at_s"].get<double>()};
  if (state == LockState::held && age < pulse_lifetime) return Presence::alive;
  if (state == LockState::free && seen.value(machine_key, Json()) == os::own_hostname()) {
    return Presence::gone;
  }
  const os::Deadline deadline{
      std::clamp(pulse_lifetime - age, shortest_pulse_wait, pulse_lifetime)};
  while (!deadline.passed()) {
    std::this_thread::sleep_for(std::chrono::milliseconds{100});
    if (os::read_file(pulse) != text) return Presence::alive;
  }
  return state == LockState::held ? Presence::silent : Presence::gone;
}

}  // namespace shakedown::supervise
