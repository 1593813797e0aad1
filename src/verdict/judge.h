#pragma once

#include <optional>
#include <string>
#include <vector>

#include "records/evidence.h"
#include "records/verdict.h"

namespace shakedown::verdict {

// Judges the job runs in `evidence` by its plan's policy and looks.
Verdict judge(const Evidence& evidence);

// The verdict is inconclusive for no reason but noise or too few runs.
bool more_runs_could_decide(const Verdict& verdict);

// The variables that differ between the placements. Those of communication need no allowing.
std::vector<Difference> differing_variables(const PilotPlan& plan);

// From the net stage, the preflight, NCCL's lines, the collectives, traces and imported files.
std::vector<HostDoubt> host_doubts(const Evidence& evidence);
// NCCL's own word on a side, in the pilot's runs and in imported logs.
std::vector<TransportProof> transport_proofs(const Evidence& evidence, const std::string& side);

// Null unless the placement's drill ran to an answer.
const DrillResult* finished_drill(const Evidence& evidence, const std::string& placement);
// It recovered, within the policy's limit.
bool passes_drill(const DrillResult& drill, const Policy& policy);
// The candidate, then the baseline only if the candidate did not pass.
std::optional<std::string> next_side_to_drill(const Evidence& evidence);

// Throughput ratios from one control run, so they have no bounds.
struct TransportPrice {
  // The baseline's hosts on sockets, over the baseline.
  double of_transport = 0;
  // The candidate, over the baseline's hosts on sockets.
  double of_distance = 0;
};

// Nothing unless the control ran without failure and was not seen to use anything but TCP.
std::optional<TransportPrice> price_of_transport(const Evidence& evidence);

}  // namespace shakedown::verdict
