#pragma once

#include <vector>

#include "verdict/acceptance/judge.h"

// What an acceptance did not see. Silence is never a pass, so this goes by the records that should
// be there, and not only by what the stages own up to.
namespace shakedown::acceptance {

// The check is one that a later stage makes, or that these hosts have no use for.
bool is_beside_the_point(const CheckResult& check, const stage::Terms& terms);

// Like ones are joined, and the essential ones come first. `judged` has its findings and job.
std::vector<stage::Unchecked> gaps_in(const Evidence& evidence,
                                      const std::vector<stage::Examination>& examinations,
                                      const std::vector<SoakLap>& laps,
                                      const JudgedCluster& judged);

}  // namespace shakedown::acceptance
