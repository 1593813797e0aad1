#pragma once

#include <vector>

#include "verdict/findings.h"
#include "verdict/stretch.h"

// Whether each run reached its planned end, and what its failures do to the verdict.
namespace shakedown::verdict {

// Those that its log shows, or else its stop short of its planned end. `run` is one of `runs`.
std::vector<Failure> failures_of(const JobRun& run, const std::vector<JobRun>& runs);

// For runs whose planned end is not known: lists that as unchecked, and accepts nothing while one
// of them is short of its like.
void weigh_unknown_ends(const std::vector<Stretch>& runs, Verdict& verdict, Findings& findings);

// Holds each side's unexplained failures against the policy. `verdict` has its runs already.
void weigh_failures(const std::vector<Stretch>& stretches, const Verdict& verdict,
                    Findings& findings);

}  // namespace shakedown::verdict
