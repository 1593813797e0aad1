#include "supervise/state.h"

#include <algorithm>

#include "checkpoints/host/names.h"
#include "core/json.h"

namespace shakedown::supervise {
namespace {

constexpr std::size_t most_remembered_checkpoints = 50;

void drop_host(Hosts& hosts, const std::string& name) {
  std::erase_if(hosts, [&](const Host& host) { return host.name == name; });
}

Host known_host(const State& state, const std::string& name) {
  Hosts all = state.hosts;
  all.insert(all.end(), state.spares.begin(), state.spares.end());
  for (const Suspicion& suspicion : state.suspicions) all.push_back(suspicion.host);
  for (const Cordon& cordon : state.cordons) all.push_back(cordon.host);
  const auto host = std::ranges::find(all, name, &Host::name);
  return host == all.end() ? Host{.name = name} : *host;
}

void add_spares(State& state, const Hosts& hosts) {
  for (const Host& host : hosts) {
    const std::string& name = host.name;
    if (has_host(state.hosts, name) || has_host(state.spares, name) || state.is_out(name)) continue;
    state.spares.push_back(host);
  }
}

void apply_new_order(State& state, const JournalEvent& event) {
  const Hosts before = std::exchange(state.hosts, event.hosts);
  for (const Host& host : state.hosts) drop_host(state.spares, host.name);
  add_spares(state, before);
  state.waiting_since_s.reset();
}

void apply_began(State& state, const JournalEvent& event) {
  state.run = event.run.value_or(state.run);
  state.job = event.job.value_or("");
  state.began_s = state.began_s.value_or(event.at_s);
  if (event.hosts != state.given_hosts) {
    state.hosts = event.hosts;
    state.spares.clear();
  }
  std::erase_if(state.spares, [&](const Host& host) {
    return has_host(state.given_spares, host.name) && !has_host(event.spares, host.name);
  });
  add_spares(state, event.spares);
  state.given_hosts = event.hosts;
  state.given_spares = event.spares;
  state.waiting_since_s.reset();
  state.ended.reset();
  if (state.attempts.empty()) return;
  Attempt& last = state.attempts.back();
  if (is_meant(last.stop_cause())) last.closed = true;
}

void renew_retries(State& state) {
  state.restarts_without_progress = 0;
  state.fell_back_since_progress = false;
}

void apply_ended(State& state, const JournalEvent& event) {
  state.ended = event;
  if (!event.is_rejection()) return;
  renew_retries(state);
  state.failures = 0;
  if (!state.attempts.empty()) state.attempts.back().closed = true;
}

// Returns whether the event's checkpoint is further on than any before.
bool raise_best_checkpoint(State& state, const JournalEvent& event) {
  const CheckpointPosition position{checkpoints::epoch_in_name(event.checkpoint.value_or("")),
                                    event.step};
  if (position <= state.best_checkpoint) return false;
  state.best_checkpoint = position;
  return true;
}

void apply_started(State& state, const JournalEvent& event) {
  if (raise_best_checkpoint(state, event)) renew_retries(state);
  if (!state.attempts.empty() && state.attempts.back().costs_a_restart()) {
    ++state.restarts_without_progress;
  }
  const bool falls_back = event.details.value("falls_back", false);
  state.fell_back_since_progress = state.fell_back_since_progress || falls_back;
  state.attempts.push_back({.started_s = event.at_s,
                            .hosts = names_of(event.hosts),
                            .job = state.job,
                            .resumed_from = event.checkpoint,
                            .resumed_step = event.step.value_or(0),
                            .falls_back = falls_back});
  state.has_checkpointed = state.has_checkpointed || event.checkpoint;
  state.waiting_since_s.reset();
}

// The job does better without the benched hosts.
void prove_suspicions(State& state, double now_s, bool finished) {
  const Attempt& attempt = state.attempts.back();
  for (Suspicion& suspicion : state.suspicions) {
    const bool outlasted = now_s - attempt.started_s > suspicion.must_outlast_s;
    if (finished || (attempt.progressed && outlasted)) suspicion.proven = true;
  }
}

void apply_stepping(State& state, const JournalEvent& event) {
  Attempt& attempt = state.attempts.back();
  attempt.working_since_s = event.since_s;
  if (!event.step) return;
  attempt.step_before = *event.step - event.details.value("steps", std::int64_t{1});
  // A job may keep checkpoints where they are not seen. Then the earlier start had progressed.
  if (!state.has_checkpointed && state.best_step_before &&
      attempt.step_before > state.best_step_before) {
    state.restarts_without_progress = std::min(state.restarts_without_progress, 1);
  }
  state.best_step_before = std::max(state.best_step_before, attempt.step_before);
}

void apply_checkpoint(State& state, const JournalEvent& event) {
  Attempt& attempt = state.attempts.back();
  attempt.last_checkpoint_s = event.at_s;
  attempt.checkpoints.push_back({event.checkpoint.value_or(""), event.step, event.at_s});
  if (attempt.checkpoints.size() > most_remembered_checkpoints) {
    attempt.checkpoints.erase(attempt.checkpoints.begin());
  }
  attempt.checkpoint_s += event.took_s.value_or(0);
  if (raise_best_checkpoint(state, event) || !event.step) {
    attempt.progressed = true;
    renew_retries(state);
  }
  state.has_checkpointed = true;
  if (!attempt.stopped) prove_suspicions(state, event.at_s, false);
}

void apply_stopped(State& state, const JournalEvent& event) {
  state.attempts.back().stopped = event;
  event.details.get_to(state.attempts.back().stop_details);
  if (event.is_failure()) ++state.failures;
  if (event.stop_cause() == StopCause::finished) prove_suspicions(state, event.at_s, true);
}

void apply_torn_down(State& state, const JournalEvent& event) {
  Attempt& attempt = state.attempts.back();
  attempt.torn_down = event;
  const Json symptoms = event.details.value("symptoms", Json::object());
  attempt.trouble = symptoms.value("trouble", Trouble::none);
  attempt.reason = symptoms.value("reason", "");
  const std::size_t count = state.attempts.size();
  const Attempt before = count > 1 && !attempt.progressed ? state.attempts[count - 2] : Attempt{};
  if (attempt.trouble == Trouble::outage) {
    attempt.outage_since_s =
        before.closed ? event.at_s : before.outage_since_s.value_or(event.at_s);
    // A job that has never worked is more likely set up wrongly.
    attempt.is_excused = (state.has_stepped() || state.has_checkpointed) &&
                         event.at_s - *attempt.outage_since_s < longest_awaited_outage.count();
  } else if (attempt.trouble == Trouble::rerun) {
    attempt.is_excused =
        before.trouble != Trouble::rerun ||
        (attempt.stopped && before.stopped && attempt.stopped->step > before.stopped->step);
  }
}

void apply_blamed(State& state, const JournalEvent& event) {
  Attempt& attempt = state.attempts.back();
  attempt.blamed = event;
  attempt.blame_details = event.details.get<BlameDetails>();
  if (event.blame() == Blame::guilty) return;
  const std::string& signature = attempt.blame_details.signature;
  for (const Host& host : event.hosts) {
    if (event.blame() == Blame::suspect) ++state.strikes[signature][host.name];
    if (event.blame() == Blame::job)
      state.job_faults.emplace(state.position_of(host.name), signature);
  }
  for (Suspicion& suspicion : state.suspicions) {
    suspicion.refuted = state.job_faults.contains({suspicion.position, suspicion.signature}) ||
                        (!suspicion.proven && !attempt.progressed);
  }
}

void apply_benched(State& state, const JournalEvent& event) {
  const Attempt& attempt = state.attempts.back();
  const std::string name = event.host.value_or("");
  const std::string signature = event.details.value("signature", "");
  const double lasted_s = attempt.stopped ? attempt.stopped->at_s - attempt.started_s : 0;
  state.suspicions.push_back({.host = known_host(state, name),
                              .reason = attempt.blamed ? attempt.blamed->text : event.text,
                              .position = state.position_of(name),
                              .signature = signature,
                              .must_outlast_s = signature == stopped_signature ? 0 : 2 * lasted_s});
}

void apply_cordoned(State& state, const JournalEvent& event) {
  const std::string name = event.host.value_or("");
  state.cordons.push_back({known_host(state, name), event.details.value("reason", event.text),
                           event.details.value("lost", false)});
  drop_host(state.spares, name);
  // A job does not stop its own ranks now and then, so that case is closed.
  std::erase_if(state.suspicions, [&](const Suspicion& suspicion) {
    return suspicion.host.name == name && suspicion.signature == stopped_signature;
  });
}

void apply_cleared(State& state, const JournalEvent& event) {
  const Host host = known_host(state, event.host.value_or(""));
  std::erase_if(state.cordons, [&](const Cordon& cordon) { return cordon.host.name == host.name; });
  std::erase_if(state.suspicions, [&](const auto& held) { return held.host.name == host.name; });
  add_spares(state, {host});
  if (state.attempts.empty()) return;
  std::optional<JournalEvent>& blamed = state.attempts.back().blamed;
  if (blamed) drop_host(blamed->hosts, host.name);
}

}  // namespace

bool has_host(const Hosts& hosts, const std::string& name) {
  return std::ranges::count(hosts, name, &Host::name) > 0;
}

bool Attempt::costs_a_restart() const {
  return !closed && !is_excused && has_failed() && blame() != Blame::guilty;
}

bool State::has_stepped() const {
  return std::ranges::any_of(attempts,
                             [](const Attempt& each) { return each.working_since_s.has_value(); });
}

bool State::is_cordoned(const std::string& host) const {
  return std::ranges::any_of(cordons, [&](const auto& cordon) { return cordon.host.name == host; });
}

bool State::is_benched(const std::string& host) const {
  return !is_cordoned(host) &&
         std::ranges::any_of(suspicions, [&](const auto& held) { return held.host.name == host; });
}

std::size_t State::position_of(const std::string& host) const {
  return static_cast<std::size_t>(std::ranges::find(hosts, host, &Host::name) - hosts.begin());
}

void take_in(State& state, const JournalEvent& event) {
  const EventKind kind = event.event;
  state.latest_s = event.at_s;
  if (kind == EventKind::began) apply_began(state, event);
  if (kind == EventKind::started) apply_started(state, event);
  if (kind == EventKind::cordoned) apply_cordoned(state, event);
  if (kind == EventKind::cleared) apply_cleared(state, event);
  if (kind == EventKind::acquired) add_spares(state, event.hosts);
  if (kind == EventKind::replaced || kind == EventKind::shrunk || kind == EventKind::reordered) {
    apply_new_order(state, event);
  }
  if (const Json seen = event.details.value("transport", Json()); seen.is_string()) {
    state.transport = seen.get<std::string>();
  }
  if (kind == EventKind::waiting) state.waiting_since_s = event.at_s;
  if (kind == EventKind::slowed) state.slowdown = event.text;
  if (kind == EventKind::sped_up || kind == EventKind::stopped) state.slowdown.reset();
  if (kind == EventKind::deadline) state.deadline_s = event.details.value("at_s", event.at_s);
  if (kind == EventKind::began || kind == EventKind::ended) state.deadline_s.reset();
  if (kind == EventKind::ended) apply_ended(state, event);
  if (state.attempts.empty()) return;
  if (kind == EventKind::stepping) apply_stepping(state, event);
  if (kind == EventKind::checkpoint) apply_checkpoint(state, event);
  if (kind == EventKind::stopped) apply_stopped(state, event);
  if (kind == EventKind::torn_down) apply_torn_down(state, event);
  if (kind == EventKind::blamed) apply_blamed(state, event);
  if (kind == EventKind::benched) apply_benched(state, event);
}

State state_after(const JournalEvents& events) {
  State state;
  for (const JournalEvent& event : events) take_in(state, event);
  return state;
}

}  // namespace shakedown::supervise
