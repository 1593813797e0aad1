#include "verdict/cause/cause.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "verdict/cause/case.h"

namespace shakedown::verdict {
namespace cause {
namespace {

// A fault that can be repaired comes before the link's own nature, once it explains this much.
constexpr double least_share_of_fault = 0.25;
constexpr double least_share = 1.0 / 3;
// A job whose calls nobody saw may make many more than the one assumed.
constexpr double least_share_with_assumed_calls = 0.15;
constexpr double least_lead = 1.2;
constexpr double least_share_listed = 0.02;

bool is_fault(const Suspect& suspect) {
  return suspect.kind != CauseKind::latency && suspect.kind != CauseKind::jitter &&
         suspect.kind != CauseKind::bandwidth && suspect.kind != CauseKind::unknown;
}

// A short stream may end before TCP has found the link's rate, the more so the farther it goes. Its
// rate is then only a floor, so bandwidth gets no more of the loss than the other suspects leave.
void hold_back_short_streams(const Evidence& evidence, double lost_s, Suspects& suspects) {
  constexpr double settled_s = 2;
  const auto is_short = [](const Link& link) {
    return link.alone && link.alone->duration_s < settled_s;
  };
  const auto bandwidth = std::ranges::find(suspects, CauseKind::bandwidth, &Suspect::kind);
  if (bandwidth == suspects.end() || !evidence.net ||
      std::ranges::none_of(evidence.net->zone_pairs, is_short)) {
    return;
  }
  for (const Suspect& other : suspects) {
    if (&other != &*bandwidth) lost_s -= std::max(0.0, other.modelled_step_s);
  }
  bandwidth->modelled_step_s = std::min(bandwidth->modelled_step_s, lost_s);
}

// Computing hides some traffic, so the models together may give more than was lost.
Suspects suspects_with_shares(const Case& given, double lost_s) {
  Suspects suspects;
  add_link_suspects(given, suspects);
  add_host_suspects(given, suspects);
  add_other_suspects(given, suspects);
  hold_back_short_streams(given.evidence, lost_s, suspects);
  double modelled_s = 0;
  for (const Suspect& suspect : suspects) modelled_s += std::max(0.0, suspect.modelled_step_s);
  for (Suspect& suspect : suspects) {
    suspect.explained_share = suspect.modelled_step_s / std::max(lost_s, modelled_s);
  }
  std::erase_if(suspects,
                [](const Suspect& one) { return !(one.explained_share >= least_share_listed); });
  std::ranges::stable_sort(suspects, std::greater(), &Suspect::modelled_step_s);
  return suspects;
}

// What is in the way of naming the costliest suspect.
std::optional<std::string> doubt_about_first(const Case& given, const Suspects& suspects) {
  if (suspects.empty()) {
    const bool looked = given.evidence.net || !given.evidence.sweeps.empty();
    return looked ? "Nothing that was measured below the job explains it."
                  : "The network and the collectives were not measured.";
  }
  const Suspect& first = suspects.front();
  if (first.kind == CauseKind::unknown) return first.evidence;
  const double needed = given.calls_are_assumed ? least_share_with_assumed_calls : least_share;
  if (first.explained_share < needed) {
    return fmt::format("The layers below the job explain little of it: {} the most, at {:.0f}%.",
                       name_of(first.kind), 100 * first.explained_share.value_or(0));
  }
  if (suspects.size() > 1 && first.modelled_step_s < least_lead * suspects[1].modelled_step_s) {
    return fmt::format("No one cause stands out. {} {}", first.evidence, suspects[1].evidence);
  }
  // Probes alone name nothing: the collectives, where they were swept, must be slower too.
  const std::optional<double> candidate_s = given.swept_s(candidate_name);
  const std::optional<double> baseline_s = given.swept_s(baseline_name, &Distribution::min);
  if (candidate_s && baseline_s && *candidate_s <= *baseline_s) {
    return first.evidence + " But the collectives are no slower on the candidate.";
  }
  return std::nullopt;
}

std::string next_experiment_when_unknown(const Case& given, const Suspects& suspects) {
  const Evidence& evidence = given.evidence;
  if (!suspects.empty() && suspects.front().explained_share >= least_share) {
    return suspects.front().next_experiment;
  }
  if (!evidence.net) return "Run a pilot with its net and collectives stages on these hosts.";
  if (evidence.profiles.empty()) {
    return "Trace the job on both sides (job.trace in the recipe), to see where the candidate's "
           "steps wait.";
  }
  return "Swap the candidate's hosts for others, half at a time, and repeat.";
}

std::string collectives_sentence(const Case& given) {
  const std::optional<double> candidate_s = given.swept_s(candidate_name);
  const std::optional<double> baseline_s = given.swept_s(baseline_name);
  if (!candidate_s || !baseline_s) return "";
  return fmt::format(" On their own, {} {} on the candidate and {} on the baseline.",
                     given.calls_are_assumed ? "a step's bytes as one all-reduce take"
                                             : "a step's collectives take",
                     time_text(*candidate_s), time_text(*baseline_s));
}

void name_suspect(const Suspect& suspect, Cause& cause) {
  cause.kind = suspect.kind;
  cause.evidence = suspect.evidence;
  cause.next_experiment = suspect.next_experiment;
  cause.hosts = suspect.hosts;
  if (!suspect.hosts.empty()) cause.host = suspect.hosts.front();
}

// Shares `lost_s` out among the suspects, and names one where the evidence allows.
Cause weigh_suspects(const Case& given, double lost_s) {
  Cause cause{.suspects = suspects_with_shares(given, lost_s)};
  auto named = std::ranges::find_if(cause.suspects, is_fault);
  if (named == cause.suspects.end() || named->explained_share < least_share_of_fault) {
    if (const std::optional<std::string> doubt = doubt_about_first(given, cause.suspects)) {
      cause.evidence = *doubt + collectives_sentence(given);
      cause.next_experiment = next_experiment_when_unknown(given, cause.suspects);
      return cause;
    }
    named = cause.suspects.begin();
  }
  name_suspect(*named, cause);
  if (cause.kind != CauseKind::storage) cause.evidence += collectives_sentence(given);
  cause.explained_share = named->explained_share;
  cause.explained_share_origin = "model";
  return cause;
}

const Reason* reason_with_code(const Verdict& verdict, ReasonCode code) {
  const auto reason = std::ranges::find(verdict.reasons, code, &Reason::code);
  return reason == verdict.reasons.end() ? nullptr : &*reason;
}

Cause cause_without_lost_time(const Evidence& evidence, const Verdict& verdict) {
  Cause cause{.evidence = "No cause was sought: the steps show no loss beyond the policy.",
              .next_experiment = verdict.next_step.value_or("")};
  if (evidence.runs.empty()) cause.evidence = "There is no run of the job to explain.";
  if (const Reason* failure = reason_with_code(verdict, ReasonCode::failures))
    cause.evidence = failure->text;
  if (cause.next_experiment.empty())
    cause.next_experiment = "Fix what the reasons name, and repeat.";
  return cause;
}

constexpr const char* job_was_spared = "--stop-early ended it, so the job was not run.";
// A forecast must miss the policy by this much, since only the job may decide a close case.
constexpr double forecast_margin = 0.02;

// From the layers alone, so there is no lost step time to take a share of.
Cause cause_before_job(const Case& given) {
  const double more_s =
      given.swept_s(candidate_name).value_or(0) - given.swept_s(baseline_name).value_or(0);
  Cause cause = weigh_suspects(given, std::max(1e-9, more_s));
  cause.explained_share.reset();
  cause.explained_share_origin.reset();
  for (Suspect& suspect : cause.suspects) suspect.explained_share.reset();
  if (given.calls.empty()) {
    Suspects slow;
    add_host_suspects(given, slow);
    const Hosts& shared = given.baseline.placement.hosts;
    if (!slow.empty() && std::ranges::count(shared, slow.front().hosts.at(0), &Host::name) == 0) {
      name_suspect(slow.front(), cause);
    }
  }
  return cause;
}

// The candidate's fastest calls against the baseline's usual ones.
std::optional<double> best_possible_ratio(const Case& given, std::optional<double> compute_s) {
  const std::optional<double> baseline_s = given.swept_s(baseline_name);
  const std::optional<double> candidate_s = given.swept_s(candidate_name, &Distribution::min);
  if (!baseline_s || !candidate_s) return std::nullopt;
  if (compute_s) return (*compute_s + *baseline_s) / (*compute_s + *candidate_s);
  // A job might hide all of its traffic behind computing, but no step is shorter than its traffic.
  for (const JobProfile& profile : given.evidence.profiles) {
    if (profile.placement != candidate_name && profile.step_time_s) {
      return std::max(*profile.step_time_s, *baseline_s) / *candidate_s;
    }
  }
  return std::nullopt;
}

Cause cause_of_stop(const Evidence& evidence, const Gate& gate) {
  if (is_early_stop(gate)) return cause_before_job(case_of(evidence));
  Suspect stop{.evidence = gate.cause, .next_experiment = gate.next_step};
  if (gate.stage == "transport") {
    stop.kind = CauseKind::transport;
    if (evidence.stopped_run && evidence.stopped_run->transport) {
      for (const TransportFault& fault : evidence.stopped_run->transport->faults) {
        stop.hosts.insert(stop.hosts.end(), fault.hosts.begin(), fault.hosts.end());
      }
    }
  } else if (gate.stage == "preflight" && evidence.preflight) {
    for (const HostHealth& host : evidence.preflight->hosts) {
      if (host.state == HealthState::fail) stop.hosts.push_back(host.name);
    }
  }
  Cause cause;
  name_suspect(stop, cause);
  return cause;
}

}  // namespace
}  // namespace cause

Cause find_cause(const Evidence& evidence, const Verdict& verdict) {
  if (verdict.verdict == Outcome::accept) {
    return {.kind = CauseKind::none,
            .evidence = "The candidate meets the policy.",
            .next_experiment = "None at this size. A larger job needs a pilot of its own."};
  }
  const std::optional<cause::LostTime> lost = cause::lost_time(evidence, verdict);
  // Only a stop in the drill leaves the job's runs complete.
  if (evidence.gate && (!lost || evidence.gate->stage != "drill"))
    return cause::cause_of_stop(evidence, *evidence.gate);
  if (!lost) return cause::cause_without_lost_time(evidence, verdict);
  Cause cause;
  if (const Reason* unlike = cause::reason_with_code(verdict, ReasonCode::not_comparable)) {
    cause.evidence = "The two sides differ in more than their placement. " + unlike->text;
    cause.next_experiment = "Repeat with the same settings on both sides.";
  } else {
    cause = cause::weigh_suspects(cause::case_of(evidence, lost->at_p95), lost->step_s);
  }
  cause.lost_step = Seconds{lost->step_s};
  cause.lost_at = lost->at_p95 ? StepFigure::p95 : StepFigure::mean;
  cause.evidence = fmt::format("The {} step is {} {}. {}", name_of(*cause.lost_at),
                               cause::time_text(lost->step_s),
                               verdict.baseline ? "longer" : "too long", cause.evidence);
  return cause;
}

bool is_early_stop(const Gate& gate) { return gate.cause.starts_with(cause::job_was_spared); }

std::optional<Gate> rule_out_early(const Evidence& evidence, std::optional<double> compute_s) {
  const cause::Case given = cause::case_of(evidence);
  const Cause found = cause::cause_before_job(given);
  if (found.kind == CauseKind::unknown) return std::nullopt;
  const double least_ratio = evidence.plan.policy.min_throughput_ratio;
  const std::optional<double> ratio = cause::best_possible_ratio(given, compute_s);
  std::string why;
  if (ratio && *ratio < least_ratio - cause::forecast_margin) {
    why = fmt::format(
        "By a model, the collectives alone leave the candidate at most {:.2f} of the baseline's "
        "throughput, and the policy asks for {:.2f}.",
        *ratio, least_ratio);
  } else if (!ratio && found.host) {
    why = fmt::format("{} is slow, so the job would measure that host and not the placement.",
                      *found.host);
  } else {
    return std::nullopt;
  }
  return Gate{"job", fmt::format("{} {}", cause::job_was_spared, why),
              "To run the job all the same, repeat with --resume and without --stop-early."};
}

}  // namespace shakedown::verdict
