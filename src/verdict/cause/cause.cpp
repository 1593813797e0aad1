#include "verdict/cause/cause.h"

#include <fmt/format.h>

#include <algorithm>

#include "verdict/cause/case.h"

namespace shakedown::verdict {
namespace {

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

using cause::Case;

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
  if (given.step.calls.empty()) {
    cause::Suspects slow;
    add_host_suspects(given, slow);
    const Hosts& shared = given.baseline.placement.hosts;
    if (!slow.empty() && std::ranges::count(shared, slow.front().hosts.at(0), &Host::name) == 0) {
      cause::name_suspect(slow.front(), cause);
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
  if (is_early_stop(gate)) return cause_before_job(cause::case_of(evidence));
  Suspect stop{
      .kind = CauseKind::unknown, .evidence = gate.cause, .next_experiment = gate.next_step};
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
  cause::name_suspect(stop, cause);
  return cause;
}

}  // namespace

Cause find_cause(const Evidence& evidence, const Verdict& verdict) {
  if (verdict.verdict == Outcome::accept) {
    return {.kind = CauseKind::none,
            .evidence = "The candidate meets the policy.",
            .next_experiment = "None at this size. A larger job needs a pilot of its own."};
  }
  const std::optional<cause::LostTime> lost = cause::lost_time(evidence, verdict);
  // Only a stop in the drill leaves the job's runs complete.
  if (evidence.gate && (!lost || evidence.gate->stage != "drill"))
    return cause_of_stop(evidence, *evidence.gate);
  if (!lost) return cause_without_lost_time(evidence, verdict);
  Cause cause;
  if (const Reason* unlike = reason_with_code(verdict, ReasonCode::not_comparable)) {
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

bool is_early_stop(const Gate& gate) { return gate.cause.starts_with(job_was_spared); }

std::optional<Gate> rule_out_early(const Evidence& evidence, std::optional<double> compute_s) {
  const Case given = cause::case_of(evidence);
  const Cause found = cause_before_job(given);
  if (found.kind == CauseKind::unknown) return std::nullopt;
  const double least_ratio = evidence.plan.policy.min_throughput_ratio;
  const std::optional<double> ratio = best_possible_ratio(given, compute_s);
  std::string why;
  if (ratio && *ratio < least_ratio - forecast_margin) {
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
  return Gate{"job", fmt::format("{} {}", job_was_spared, why),
              "To run the job all the same, repeat with --resume and without --stop-early."};
}

}  // namespace shakedown::verdict
