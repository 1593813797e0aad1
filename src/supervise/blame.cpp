#include "supervise/blame.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "core/json.h"
#include "core/text.h"

namespace shakedown::supervise {
namespace {

// Launchers end the survivors with SIGTERM, and libraries abort when a peer goes.
bool was_struck_down(const Casualty& casualty) {
  const int signal = casualty.status ? casualty.status->code - 128 : 0;
  return signal > 0 && signal < SIGSYS && signal != SIGTERM && signal != SIGABRT &&
         signal != SIGPIPE;
}

std::string signature_of(const Casualty& casualty) {
  return casualty.status ? fmt::format("status {}", casualty.status->code) : "ended";
}

// Rank numbers and host names aside.
std::string manner_of_failing(const Casualty& casualty) {
  std::string words = replace_all(casualty.last_words, casualty.host, "");
  std::erase_if(words, [](char c) { return c >= '0' && c <= '9'; });
  return signature_of(casualty) + words;
}

// Longer than in_quotes() allows, since an exception's point is often at its end.
std::string quoted_words(const Casualty& casualty) {
  constexpr std::size_t longest = 400;
  std::string words = casualty.last_words.substr(0, longest);
  std::ranges::replace_if(
      words, [](unsigned char c) { return c < ' '; }, '?');
  return "\"" + words + (casualty.last_words.size() > longest ? "...\"" : "\"");
}

bool is_most_of(std::size_t count, std::size_t all) { return count > 1 && 2 * count > all; }

bool followed_the_job(const State& state, const std::string& host, const std::string& signature) {
  const std::size_t position = state.position_of(host);
  if (signature == stopped_signature && state.attempts.back().progressed) return false;
  return state.job_faults.contains({position, signature}) ||
         std::ranges::any_of(state.suspicions, [&](const Suspicion& suspicion) {
           return suspicion.position == position && suspicion.signature == signature;
         });
}

JournalEvent blame_event(Blame cause, std::string text, Hosts hosts = {}) {
  return {.event = EventKind::blamed,
          .text = std::move(text),
          .cause = name_of(cause),
          .hosts = std::move(hosts)};
}

Hosts job_hosts_among(const State& state, const std::vector<std::string>& names) {
  Hosts hosts = state.hosts;
  std::erase_if(hosts, [&](const Host& host) { return std::ranges::count(names, host.name) == 0; });
  return hosts;
}

std::optional<JournalEvent> blame_by_proof(const State& state, const Symptoms& symptoms,
                                           const Findings& findings) {
  std::map<std::string, std::string> reasons = findings.lost;
  // What most hosts fail is a fault of the check, or of something that they share.
  if (!is_most_of(findings.unfit.size(), state.hosts.size())) {
    reasons.insert(findings.unfit.begin(), findings.unfit.end());
  }
  for (const std::string& host : symptoms.hosts) {
    if (symptoms.conclusive) reasons.emplace(host, symptoms.text);
  }
  if (reasons.empty()) return std::nullopt;
  std::vector<std::string> names;
  BlameDetails details{.reasons = reasons};
  for (const auto& [host, reason] : reasons) {
    names.push_back(host);
    if (findings.lost.contains(host)) details.lost.push_back(host);
  }
  JournalEvent event =
      blame_event(Blame::guilty, "at fault: " + list_briefly(names), job_hosts_among(state, names));
  event.details = details;
  return event;
}

// The earlier starts that ended in the same way, the latest first, but for those that a host
// which has left since explains.
std::vector<const Attempt*> precedents_of(const State& state, const std::string& signature) {
  std::vector<const Attempt*> precedents;
  for (auto each = state.attempts.rbegin() + 1; each < state.attempts.rend(); ++each) {
    if (each->blame() == Blame::suspect && each->blame_details.signature == signature &&
        each->blamed->hosts.size() == 1 && !state.is_cordoned(each->blamed->hosts[0].name)) {
      precedents.push_back(&*each);
    }
  }
  return precedents;
}

enum class Trail { none, stays_with_host, follows_rank };

// Where the fault has gone since its rank was moved to another host.
Trail trail_of(const State& state, const Symptoms& symptoms) {
  if (symptoms.hosts.size() != 1 ||
      (symptoms.signature != hang_signature && symptoms.signature != slow_signature)) {
    return Trail::none;
  }
  const std::vector<const Attempt*> precedents = precedents_of(state, symptoms.signature);
  if (precedents.empty()) return Trail::none;
  const Attempt& before = *precedents[0];
  const std::string& host = symptoms.hosts[0];
  const std::string& earlier_host = before.blamed->hosts[0].name;
  const std::size_t position = state.position_of(host);
  const bool same_position =
      position < before.hosts.size() && before.hosts[position] == earlier_host;
  // A launcher may number the ranks in an order of its own.
  bool same_rank = false;
  for (const diagnose::Culprit& earlier : culprits_of(before)) {
    for (const diagnose::Culprit& now : symptoms.culprits) {
      same_rank =
          same_rank || (earlier.rank && now.rank ? earlier.rank == now.rank : same_position);
    }
  }
  if (host != earlier_host) return same_rank ? Trail::follows_rank : Trail::none;
  // A fault that strikes anywhere also strikes one host twice.
  const bool wanders = std::ranges::any_of(
      precedents, [&](const Attempt* each) { return each->blamed->hosts[0].name != host; });
  return same_rank || same_position || wanders ? Trail::none : Trail::stays_with_host;
}

JournalEvent blame_by_symptoms(const State& state, Symptoms symptoms, const Findings& findings) {
  const Trail trail = trail_of(state, symptoms);
  if (trail == Trail::stays_with_host && !findings.excuse) {
    symptoms.conclusive = true;
    symptoms.text = "the fault stayed with it when it took other ranks: " + symptoms.text;
  }
  if (auto proven = blame_by_proof(state, symptoms, findings)) return *proven;
  if (findings.excuse)
    return blame_event(Blame::nobody, "no host is at fault: " + *findings.excuse);
  const Hosts suspects = job_hosts_among(state, symptoms.hosts);
  if (suspects.empty()) {
    return blame_event(Blame::nobody,
                       "no host stands out" + (symptoms.text.empty() ? "" : ": " + symptoms.text));
  }
  JournalEvent event =
      blame_event(Blame::suspect,
                  fmt::format("{} is the suspect: {}", suspects[0].name, symptoms.text), suspects);
  if (trail == Trail::follows_rank) {
    event = blame_event(Blame::job,
                        "the fault followed the rank to another host, so it is in the job or its "
                        "data: " +
                            symptoms.text,
                        suspects);
  } else if (followed_the_job(state, suspects[0].name, symptoms.signature)) {
    event = blame_event(Blame::job, "the failure follows the job: " + symptoms.text, suspects);
  }
  event.details["signature"] = symptoms.signature;
  return event;
}

// One for each host that is blamed, or for each of its ranks that is named.
std::vector<diagnose::Culprit> culprits_behind(const JournalEvent& blamed,
                                               const Symptoms& symptoms) {
  using diagnose::Fault;
  auto details = blamed.details.get<BlameDetails>();
  std::vector<diagnose::Culprit> culprits;
  for (const diagnose::Culprit& culprit : symptoms.culprits) {
    if (has_host(blamed.hosts, culprit.host.value_or(""))) culprits.push_back(culprit);
  }
  for (const Host& host : blamed.hosts) {
    if (std::ranges::count(culprits, host.name, &diagnose::Culprit::host) > 0) continue;
    const bool is_guilty = details.reasons.contains(host.name);
    const Fault kind = std::ranges::count(details.lost, host.name) > 0 ? Fault::dead
                       : is_guilty                                     ? Fault::unknown
                       : symptoms.signature == stopped_signature       ? Fault::frozen
                                                                       : Fault::dead;
    culprits.push_back({host.name, std::nullopt, kind,
                        is_guilty ? host.name + ": " + details.reasons[host.name] : symptoms.text});
  }
  return culprits;
}

}  // namespace

void add_culprits(Symptoms& symptoms, const JournalEvent& stopped) {
  const auto culprits = culprits_in(stopped);
  std::vector<std::string> hosts;
  for (const diagnose::Culprit& culprit : culprits) {
    if (culprit.host && std::ranges::count(hosts, *culprit.host) == 0)
      hosts.push_back(*culprit.host);
  }
  if (hosts.empty() || symptoms.trouble != Trouble::none) return;
  symptoms.culprits = culprits;
  const bool is_slow = stopped.stop_cause() == StopCause::slowdown;
  // After a wait that timed out, the first to fall says more only if it is somebody else.
  const bool has_fallen = !is_slow && stopped.stop_cause() != StopCause::hang;
  if (symptoms.signature == stopped_signature ||
      (has_fallen && !symptoms.hosts.empty() && symptoms.hosts != hosts)) {
    return;
  }
  symptoms.hosts = hosts;
  symptoms.signature = is_slow ? slow_signature : hang_signature;
  symptoms.text = culprits[0].evidence;
  symptoms.conclusive = !is_slow && hosts.size() == 1 && culprits[0].kind == diagnose::Fault::link;
}

std::vector<diagnose::Culprit> culprits_of(const Attempt& attempt) {
  return culprits_in(attempt.blamed.value_or(attempt.stopped.value_or(JournalEvent{})));
}

std::string describe(const Casualty& casualty) {
  std::string text = fmt::format("{} on {} {}", casualty.name, casualty.host,
                                 casualty.status ? os::describe(*casualty.status) : "ended");
  if (casualty.status && casualty.status->code == 0) text += " after a crash";
  if (casualty.last_words.empty()) return text;
  return text + (casualty.is_explained ? ": " : "; it last said ") + quoted_words(casualty);
}

void explain(Symptoms& symptoms, const std::vector<Casualty>& casualties, bool may_be_megatron) {
  const auto any_exited_with = [&](int code) {
    return may_be_megatron && std::ranges::any_of(casualties, [&](const Casualty& casualty) {
             return casualty.rank_exit_code == code ||
                    (casualty.status && casualty.status->code == code);
           });
  };
  if (any_exited_with(17)) {
    symptoms = {.trouble = Trouble::invalid_result};
  } else if (any_exited_with(16)) {
    symptoms = {.text = "exit code 16 is Megatron's for a step that it wants to repeat",
                .trouble = Trouble::rerun};
  }
  // What a rank said before it was killed from outside explains nothing.
  if (symptoms.trouble != Trouble::none || symptoms.signature == killed_signature) return;
  for (const Casualty& casualty : casualties) {
    if (symptoms.trouble != Trouble::outage && casualty.trouble != Trouble::none) {
      symptoms.trouble = casualty.trouble;
    }
    if (symptoms.reason.empty() && casualty.is_explained && !casualty.complained) {
      symptoms.reason = quoted_words(casualty);
    }
  }
}

Symptoms read_symptoms(const std::vector<Casualty>& casualties,
                       const std::map<std::string, std::string>& stopped, std::size_t host_count) {
  Symptoms symptoms;
  if (!stopped.empty() && !is_most_of(stopped.size(), host_count)) {
    for (const auto& [host, name] : stopped) symptoms.hosts.push_back(host);
    symptoms.signature = stopped_signature;
    symptoms.text = fmt::format("{} on {} was stopped", stopped.begin()->second, symptoms.hosts[0]);
    return symptoms;
  }
  auto first = std::ranges::find_if(casualties, was_struck_down);
  if (first == casualties.end())
    first = std::ranges::find(casualties, false, &Casualty::complained);
  if (first == casualties.end()) return symptoms;
  // Those that fall later may be victims that do not say so.
  constexpr double at_once_s = 0.4;
  std::set<std::string> hosts_alike;
  for (const Casualty& casualty : casualties) {
    if (casualty.at_s - first->at_s < at_once_s &&
        manner_of_failing(casualty) == manner_of_failing(*first)) {
      hosts_alike.insert(casualty.host);
    }
  }
  const std::size_t alike = hosts_alike.size();
  if (is_most_of(alike, host_count)) {
    symptoms.text = fmt::format("{} of {} failed alike", alike, counted(host_count, "host"));
    return symptoms;
  }
  return {{first->host}, signature_of(*first), describe(*first)};
}

JournalEvent assign_blame(const State& state, const Symptoms& symptoms, const Findings& findings) {
  JournalEvent event = blame_by_symptoms(state, symptoms, findings);
  event.details["culprits"] = culprits_behind(event, symptoms);
  return event;
}

}  // namespace shakedown::supervise
