#pragma once

#include <vector>

#include "records/evidence.h"
#include "verdict/findings.h"

// What the layers below the job hold against the hosts of either side.
namespace shakedown::verdict {

// From the net stage, the preflight, NCCL's lines, the collectives, traces and imported files.
std::vector<HostDoubt> host_doubts(const Evidence& evidence);

// Names each doubt, and accepts nothing against an unhealthy baseline, after wrong sums, or of a
// job that left the network unused.
void weigh_hosts(const Evidence& evidence, Verdict& verdict, Findings& findings);

}  // namespace shakedown::verdict
