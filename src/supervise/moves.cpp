#include "supervise/moves.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/json.h"
#include "core/text.h"
#include "supervise/blame.h"
#include "supervise/divergence.h"
#include "supervise/saved_output.h"

namespace shakedown::supervise {
namespace {

constexpr Seconds longest_backoff{300};
constexpr Seconds longest_outage_backoff{30};

std::string advice_on_giving_up(const Attempt& last, const std::string& log) {
  const std::optional<JournalEvent>& blamed = last.blamed;
  const std::vector<diagnose::Culprit> culprits = culprits_of(last);
  if (!culprits.empty() && last.blame() == Blame::job && culprits[0].rank) {
    return fmt::format(
        "the fault follows rank {}, so look at that rank's data and code; read {}, and "
        "give the same command again",
        *culprits[0].rank, log);
  }
  if (!blamed || blamed->blame() != Blame::suspect || blamed->hosts.empty()) {
    return fmt::format("read {}, mend the job, and give the same command again", log);
  }
  return fmt::format(
      "{} failed first, and the job has not been tried without it; read {}, and give the same "
      "command again with a fit spare in --spares, or once the job is mended",
      blamed->hosts[0].name, log);
}

// A job that fails as it resumes may have a damaged checkpoint, or storage that is away for a
// while.
struct Resumption {
  // The next start is needed to tell the two apart, so it is made even if the retries are spent.
  bool is_owed = false;
  // It tries the checkpoint before. Only if that one works is the newer shown not to load.
  bool falls_back = false;
  Seconds wait{0};
};

// For an outage that the job's words do not name.
constexpr double unnamed_outage_s = 40;
// Where no steps can be read, a start that lasted longer has got past its checkpoint.
constexpr double longest_unseen_load_s = 600;

bool failed_to_load(const State& state, const Attempt& attempt) {
  const std::string& signature = attempt.blame_details.signature;
  // No damaged checkpoint kills or stops a rank from outside.
  if (signature == stopped_signature || signature == killed_signature) return false;
  if (!attempt.resumed_from || !attempt.stopped || !attempt.costs_a_restart() ||
      attempt.working_since_s || attempt.last_checkpoint_s || attempt.trouble == Trouble::rerun) {
    return false;
  }
  return attempt.trouble == Trouble::damage || state.has_stepped() ||
         attempt.stopped->at_s - attempt.started_s < longest_unseen_load_s;
}

Resumption next_resumption(const State& state, bool has_no_retry) {
  const std::vector<Attempt>& attempts = state.attempts;
  if (attempts.size() < 2) return {};
  const Attempt& last = attempts.back();
  if (!last.stopped || !failed_to_load(state, last)) return {};
  // One change at a time: otherwise a healthy host would be cordoned for a damaged checkpoint.
  if (std::ranges::any_of(last.hosts, [&](const auto& host) { return state.is_benched(host); })) {
    return {.is_owed = true};
  }
  const bool is_damaged = last.trouble == Trouble::damage;
  if (last.falls_back) {
    const bool went_back = last.resumed_from != attempts[attempts.size() - 2].resumed_from;
    return {.is_owed = is_damaged && went_back, .falls_back = is_damaged && went_back};
  }
  int failures = 0;
  double first_s = 0;
  for (auto each = attempts.rbegin(); each != attempts.rend(); ++each) {
    if (each->falls_back || each->resumed_from != last.resumed_from) break;
    if (!failed_to_load(state, *each)) break;
    ++failures;
    first_s = each->started_s;
  }
  if (failures < 2) return {};
  const bool is_owed = !state.fell_back_since_progress;
  if (is_damaged || last.started_s - first_s >= unnamed_outage_s) {
    return {.is_owed = is_owed, .falls_back = true};
  }
  if (!has_no_retry && failures < 3) return {};
  return {.is_owed = is_owed,
          .wait = Seconds{std::max(first_s + unnamed_outage_s + 1 - last.stopped->at_s, 0.0)}};
}

bool retries_are_spent(const State& state, const Options& options) {
  if (state.attempts.empty()) return false;
  const Attempt& last = state.attempts.back();
  if (last.is_excused) return options.restarts_without_progress == 0 && last.outage_since_s;
  return last.costs_a_restart() &&
         state.restarts_without_progress >= options.restarts_without_progress;
}

std::optional<JournalEvent> reason_to_end(const State& state, const Assignment& assignment) {
  const Attempt& last = state.attempts.back();
  if (!last.stopped) return std::nullopt;
  const std::optional<StopCause> cause = last.stop_cause();
  std::string text = last.stopped->text;
  // The exception may have come after the news of the rank's end, or from another rank.
  if (!last.reason.empty() && !contains(text, last.reason)) text += "; the reason: " + last.reason;
  if (cause == StopCause::finished) {
    if (!last.stop_details.is_early.value_or(false))
      return ended_event(Ending::finished, "the job is finished");
    JournalEvent event = ended_event(Ending::finished, last.stopped->text);
    event.details["warning"] = true;
    return event;
  }
  if (last.closed) return std::nullopt;
  if (cause == StopCause::diverged) return diverged_event(state);
  const std::string log = output_file_of(assignment.out, state.attempts.size());
  if (last.trouble == Trouble::invalid_result) {
    return ended_event(
        Ending::invalid_result,
        "exit code 17 is Megatron's for a result that failed validation: " + text,
        fmt::format("read its diagnosis in {} before you give the same command again", log));
  }
  if (cause == StopCause::deadline) return ended_event(Ending::deadline, text);
  if (cause == StopCause::interrupted) return ended_event(Ending::interrupted, text);
  if (cause == StopCause::transport && last.blame() != Blame::guilty) {
    return ended_event(Ending::transport, text, last.stop_details.next_step.value_or(""));
  }
  const Options& options = assignment.options;
  const std::string advice = advice_on_giving_up(last, log);
  if (assignment.watch_only) return ended_event(Ending::gave_up, text, advice);
  if (retries_are_spent(state, options) && !next_resumption(state, true).is_owed) {
    const auto restarts = static_cast<std::size_t>(state.restarts_without_progress);
    return ended_event(
        Ending::gave_up,
        fmt::format("gave up after {} without progress: {}", counted(restarts, "restart"), text),
        advice);
  }
  if (options.max_restarts && state.failures > *options.max_restarts) {
    return ended_event(Ending::gave_up, "gave up at the most restarts allowed: " + text, advice);
  }
  return std::nullopt;
}

// Among many failures of one kind, some host is first twice by chance.
bool has_struck_out(const State& state, const Options& options, const std::string& host,
                    const std::string& signature) {
  if (signature == stopped_signature) return true;
  const std::map<std::string, int>& strikes = state.strikes.at(signature);
  int all = 0;
  for (const auto& [name, count] : strikes) all += count;
  const int own = strikes.at(host);
  const bool stands_out = own == all || own * std::ssize(state.hosts) > std::int64_t{2} * all ||
                          state.restarts_without_progress > 0;
  return own >= options.strikes && (stands_out || options.strikes == 1);
}

std::optional<Move> bench_a_suspect(const State& state, const Assignment& assignment,
                                    const SpareView& spares) {
  const std::optional<JournalEvent>& blamed = state.attempts.back().blamed;
  if (!blamed || blamed->blame() != Blame::suspect) return std::nullopt;
  if (retries_are_spent(state, assignment.options)) return std::nullopt;
  const std::string& signature = state.attempts.back().blame_details.signature;
  for (const Host& host : blamed->hosts) {
    if (!has_host(state.hosts, host.name)) continue;
    if (!has_struck_out(state, assignment.options, host.name, signature)) continue;
    std::optional<Move> move = stand_in_for(state, assignment, spares, host);
    if (!move) continue;
    move->events.insert(
        move->events.begin(),
        {.event = EventKind::benched,
         .text = host.name + " tests healthy, but is set aside to see how the job does without it",
         .host = host.name,
         .details = {{"signature", signature}}});
    return move;
  }
  return std::nullopt;
}

// Two hosts trade ranks, which takes no spare. The next fault then shows whose it is.
std::optional<Move> move_suspect_rank(const State& state) {
  const Attempt& last = state.attempts.back();
  const std::string& signature = last.blame_details.signature;
  if (last.blame() != Blame::suspect || last.blamed->hosts.size() != 1 ||
      (signature != hang_signature && signature != slow_signature) ||
      names_of(state.hosts) != last.hosts) {
    return std::nullopt;
  }
  Hosts hosts = state.hosts;
  const auto suspect = std::ranges::find(hosts, last.blamed->hosts[0].name, &Host::name);
  if (suspect == hosts.end()) return std::nullopt;
  // A neighbour keeps the placement, and the first host may have duties of its own.
  const auto upheaval = [&](Hosts::iterator other) {
    return std::tuple{other->zone != suspect->zone, other == hosts.begin(),
                      std::abs(other - suspect)};
  };
  auto partner = hosts.end();
  for (auto other = hosts.begin(); other != hosts.end(); ++other) {
    if (other == suspect || other->slots != suspect->slots) continue;
    if (partner == hosts.end() || upheaval(other) < upheaval(partner)) partner = other;
  }
  if (partner == hosts.end()) return std::nullopt;
  const std::string text = fmt::format(
      "{} and {} trade ranks, to see whether the fault stays with {} or follows its rank",
      suspect->name, partner->name, suspect->name);
  std::iter_swap(suspect, partner);
  return Move{Move::Kind::record, {{.event = EventKind::reordered, .text = text, .hosts = hosts}}};
}

// Megatron asks again if it finds itself on the GPU whose result it doubts.
std::optional<Move> move_ranks_for_rerun(const State& state) {
  const Attempt& last = state.attempts.back();
  if (last.trouble != Trouble::rerun || !last.costs_a_restart() || state.hosts.size() < 2 ||
      names_of(state.hosts) != last.hosts) {
    return std::nullopt;
  }
  Hosts hosts = state.hosts;
  std::rotate(hosts.begin(), hosts.begin() + 1, hosts.end());
  return Move{Move::Kind::record,
              {{.event = EventKind::reordered,
                .text = "each host takes its neighbour's ranks, so that Megatron can repeat its "
                        "step on other GPUs",
                .hosts = hosts}}};
}

Move start_move(const State& state, const Options& options) {
  Move move{.kind = Move::Kind::start};
  if (state.attempts.size() < 2) return move;
  const Attempt& last = state.attempts.back();
  if (last.is_excused && last.outage_since_s && !last.closed) {
    const Seconds lasted{state.latest_s - *last.outage_since_s};
    move.delay = std::clamp(lasted / 3, Seconds{1}, longest_outage_backoff);
  }
  if (!last.costs_a_restart()) return move;
  const Resumption resumption = next_resumption(state, retries_are_spent(state, options));
  move.did_not_load = resumption.falls_back;
  // The older checkpoint is tried at once, while all else is as it was for the newer.
  if (state.restarts_without_progress > 0 && !resumption.falls_back) {
    const double factor = std::exp2(std::min(state.restarts_without_progress - 1, 30));
    move.delay = std::min(options.backoff * factor, std::max(options.backoff, longest_backoff));
  }
  move.delay = std::max(move.delay, resumption.wait);
  return move;
}

}  // namespace

JournalEvent cordon_event(const std::string& host, const std::string& reason, bool lost) {
  return {.event = EventKind::cordoned,
          .text = fmt::format("cordoned {}: {}", host, reason),
          .host = host,
          .details = {{"reason", reason}, {"lost", lost}}};
}

JournalEvent ended_event(Ending cause, std::string text, std::string next_step) {
  JournalEvent event{.event = EventKind::ended, .text = std::move(text), .cause = name_of(cause)};
  if (!next_step.empty()) event.details["next_step"] = std::move(next_step);
  return event;
}

std::optional<JournalEvent> next_consequence(const State& state) {
  for (const Suspicion& suspicion : state.suspicions) {
    const std::string& name = suspicion.host.name;
    if (suspicion.refuted) {
      return JournalEvent{.event = EventKind::cleared,
                          .text = name + " is a spare again: the job fails without it too",
                          .host = name};
    }
    if (suspicion.proven && !state.is_cordoned(name)) {
      return cordon_event(name, suspicion.reason + "; the job runs well without it", false);
    }
  }
  if (state.attempts.empty()) return std::nullopt;
  const std::optional<JournalEvent>& blamed = state.attempts.back().blamed;
  if (!blamed || blamed->blame() != Blame::guilty) return std::nullopt;
  for (const Host& host : blamed->hosts) {
    if (state.is_cordoned(host.name)) continue;
    BlameDetails details = state.attempts.back().blame_details;
    return cordon_event(host.name, details.reasons[host.name],
                        std::ranges::count(details.lost, host.name) > 0);
  }
  return std::nullopt;
}

Move next_move(const State& state, const Assignment& assignment, const SpareView& spares,
               double now_s) {
  if (const auto event = next_consequence(state)) return {Move::Kind::record, {*event}};
  if (!state.attempts.empty()) {
    const Attempt& last = state.attempts.back();
    if (!last.torn_down) return {Move::Kind::tear_down};
    const bool went_wrong = last.has_failed() || last.stop_cause() == StopCause::transport;
    if (went_wrong && !last.blamed && !assignment.watch_only) return {Move::Kind::judge};
    if (const auto end = reason_to_end(state, assignment)) return {Move::Kind::record, {*end}};
  }
  for (const Host& host : state.hosts) {
    if (state.is_out(host.name)) return fill_vacancy(state, assignment, spares, host, now_s);
  }
  if (!state.attempts.empty()) {
    if (const auto move = bench_a_suspect(state, assignment, spares)) return *move;
    if (const auto move = move_suspect_rank(state)) return *move;
    if (const auto move = move_ranks_for_rerun(state)) return *move;
  }
  return start_move(state, assignment.options);
}

}  // namespace shakedown::supervise
