#pragma once

#include <optional>
#include <string>
#include <vector>

#include "records/evidence.h"
#include "records/verdict.h"

namespace shakedown::verdict {

SHAKEDOWN_ENUM(CauseKind, unknown, none, latency, jitter, bandwidth, loss, slow_host, storage,
               rank_order, transport)
SHAKEDOWN_ENUM(StepFigure, mean, p95)

// Something that a layer below the job shows, and what it would cost the candidate.
struct Suspect {
  // Unknown for a slowness that no layer could pin down.
  CauseKind kind = CauseKind::unknown;
  // Of each step, beyond what it costs the baseline.
  double modelled_step_s = 0;
  std::optional<double> explained_share;
  std::string evidence;
  std::string next_experiment;
  std::vector<std::string> hosts;
};
SHAKEDOWN_FIELDS(Suspect, kind, modelled_step_s, explained_share, evidence, next_experiment, hosts)

struct Cause {
  CauseKind kind = CauseKind::unknown;
  std::string evidence;
  std::string next_experiment;
  // The first of the hosts, where any are named.
  std::optional<std::string> host;
  std::vector<std::string> hosts;
  // Measured: how much longer the candidate's step is, and in which figure.
  std::optional<Seconds> lost_step;
  std::optional<StepFigure> lost_at;
  // Of that time. Its origin is always "model".
  std::optional<double> explained_share;
  std::optional<std::string> explained_share_origin;
  // The costliest first.
  std::vector<Suspect> suspects;
};
SHAKEDOWN_FIELDS(Cause, kind, evidence, next_experiment, host, hosts, lost_step, lost_at,
                 explained_share, explained_share_origin, suspects)

Cause find_cause(const Evidence& evidence, const Verdict& verdict);

// Why to spare the job, where the layers below it show that the candidate must miss the policy.
// `compute_s` is that of a step replay, which hides none of its traffic.
std::optional<Gate> rule_out_early(const Evidence& evidence, std::optional<double> compute_s);
bool is_early_stop(const Gate& gate);

}  // namespace shakedown::verdict
