#include "verdict/cause/stopped.h"

#include <fmt/format.h>

#include <algorithm>

#include "verdict/cause/weigh.h"

namespace shakedown::verdict {
namespace cause {
namespace {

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
    Suspects slow;
    add_host_suspects(given, slow);
    const Hosts shared = given.evidence.plan.baseline.value_or(Placement{}).hosts;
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

}  // namespace

Cause cause_of_stop(const Evidence& evidence, const Gate& gate) {
  if (is_early_stop(gate)) return cause_before_job(case_of(evidence));
  Suspect stop{
      .kind = cause_kind::unknown, .evidence = gate.cause, .next_experiment = gate.next_step};
  if (gate.stage == "transport") {
    stop.kind = cause_kind::transport;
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

}  // namespace cause

bool is_early_stop(const Gate& gate) { return gate.cause.starts_with(cause::job_was_spared); }

std::optional<Gate> rule_out_early(const Evidence& evidence, std::optional<double> compute_s) {
  const cause::Case given = cause::case_of(evidence);
  const Cause found = cause::cause_before_job(given);
  if (found.kind == cause_kind::unknown) return std::nullopt;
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
