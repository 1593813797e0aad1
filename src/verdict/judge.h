#pragma once

#include <optional>

#include "records/evidence.h"
#include "records/verdict.h"

namespace shakedown::verdict {

// Judges the job runs in `evidence` by its plan's policy and looks.
Verdict judge(const Evidence& evidence);

// The verdict is inconclusive for no reason but noise or too few runs.
bool more_runs_could_decide(const Verdict& verdict);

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
