#include <fmt/format.h>

#include <algorithm>

#include "records/signals.h"
#include "stages/monitor/timeline/coincidence.h"
#include "verdict/cause/suspects.h"

namespace shakedown::verdict::cause {
namespace {

struct SignalMeaning {
  CauseKind kind;
  // Without one it only bears out what another layer shows, since a slow step can also cause it.
  const char* next_experiment = nullptr;
};

std::optional<SignalMeaning> meaning_of(const monitor::Coincidence& match,
                                        const SignalKind& signal) {
  switch (signal.signal) {
    case Signal::round_trip_us:
      return SignalMeaning{CauseKind::jitter};
    case Signal::tcp_retransmits:
    case Signal::lost_probes_percent:
      return SignalMeaning{CauseKind::loss};
    case Signal::efa_retransmits:
    case Signal::ib_errors:
      return SignalMeaning{CauseKind::loss,
                           "Show the provider these counters, or take other hosts, and repeat."};
    case Signal::ena_bandwidth_exceeded:
      return SignalMeaning{CauseKind::bandwidth,
                           "Cut the volume, or take hosts with a larger network allowance."};
    case Signal::gpus_throttled:
      if (!match.host) return std::nullopt;
      return SignalMeaning{CauseKind::slow_host, "Replace that host, and repeat."};
    default:
      return std::nullopt;
  }
}

void add_coincidence(const Case& given, const monitor::Coincidence& match, Suspects& suspects) {
  const SignalKind* signal = find_signal(match.signal);
  if (signal == nullptr) return;
  const std::optional<SignalMeaning> meaning = meaning_of(match, *signal);
  if (!meaning) return;
  const std::string text = fmt::format("Slow steps coincide with {}{}.", signal->label,
                                       match.host ? " on " + *match.host : "");
  const auto known = std::ranges::find(suspects, meaning->kind, &Suspect::kind);
  const double stalled_s = meaning->next_experiment != nullptr ? given.stalled_s().value_or(0) : 0;
  if (known != suspects.end()) {
    known->evidence += " " + text;
    known->modelled_step_s = std::max(known->modelled_step_s, stalled_s);
  } else if (meaning->next_experiment != nullptr) {
    suspects.push_back({.kind = meaning->kind,
                        .modelled_step_s = stalled_s,
                        .evidence = text,
                        .next_experiment = meaning->next_experiment});
    if (match.host) suspects.back().hosts = {*match.host};
  }
}

}  // namespace

void add_timeline_suspects(const Case& given, Suspects& suspects) {
  for (const monitor::SlowSteps& steps : monitor::explain_slow_steps(given.evidence)) {
    if (steps.placement != candidate_name) continue;
    for (const monitor::Coincidence& match : steps.coincidences)
      add_coincidence(given, match, suspects);
  }
}

}  // namespace shakedown::verdict::cause
