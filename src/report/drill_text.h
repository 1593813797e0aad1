#pragma once

#include <array>
#include <string>

#include "document/table.h"
#include "records/evidence.h"

// What the terminal and the page both say of a drill.
namespace shakedown::report {

struct DrillPhase {
  const char* name;
  std::optional<double> DrillResult::*length_s;
};
inline constexpr std::array<DrillPhase, 5> drill_phases = {{{"detect", &DrillResult::detect_s},
                                                            {"teardown", &DrillResult::teardown_s},
                                                            {"replace", &DrillResult::replace_s},
                                                            {"restore", &DrillResult::restore_s},
                                                            {"recover", &DrillResult::recover_s}}};

// Those that ran to an answer, the candidate's first.
std::vector<const DrillResult*> finished_drills(const Evidence& evidence);

// "recovered in 2.1 s from a kill on b2; 3 steps lost".
std::string drill_in_brief(const DrillResult& drill);
// A row for each phase, and a column for each drill.
Table drill_phase_table(const Evidence& evidence);
// Names and values.
Table drill_facts(const DrillResult& drill);
// All of it, for the terminal.
std::string drill_summary(const Evidence& evidence);

}  // namespace shakedown::report
