#pragma once

#include <string>

#include "records/evidence.h"

// What the terminal and the page both say of a drill.
namespace shakedown::report {

// Those that ran to an answer, the candidate's first.
std::vector<const DrillResult*> finished_drills(const Evidence& evidence);

// "recovered in 2.1 s from a kill on b2; 3 steps lost".
std::string drill_in_brief(const DrillResult& drill);
// All of it, for the terminal.
std::string drill_summary(const Evidence& evidence);

}  // namespace shakedown::report
