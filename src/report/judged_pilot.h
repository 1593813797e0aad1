#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/plan_text.h"
#include "records/evidence.h"
#include "records/verdict.h"
#include "stages/collectives/curves.h"
#include "stages/monitor/timeline/timeline.h"
#include "verdict/cause/cause.h"

namespace shakedown::report {

struct TransportOfRun {
  std::string placement;
  int repetition = 0;
  decltype(TransportProof::state) state{};
  std::string finding;
};
SHAKEDOWN_FIELDS(TransportOfRun, placement, repetition, state, finding)

// The result of each analysis of a pilot. It is the JSON of `verdict`, `pilot`, `demo` and
// `report`, and what the terminal, the page and the CSV show.
struct JudgedPilot {
  Flat<Verdict> verdict;
  verdict::Cause cause;
  std::vector<collectives::CurvePoint> curves;
  std::optional<monitor::PilotTimeline> timeline;
  std::vector<JobProfile> profiles;
  std::vector<ImportedFile> imported;
  std::optional<PreflightResult> preflight;
  std::vector<TransportOfRun> transport;
  std::optional<DrillResult> drill;
  std::optional<DrillResult> baseline_drill;
  std::optional<models::WorksheetRecord> cost;
  // The page's absolute path, where one was written.
  Sometimes<std::string> report;
  // The cost with its labels, for people.
  std::optional<models::Worksheet> cost_sheet;
};
SHAKEDOWN_FIELDS(JudgedPilot, verdict, cause, curves, timeline, profiles, imported, preflight,
                 transport, drill, baseline_drill, cost, report)

JudgedPilot judge_pilot(const Evidence& evidence);

}  // namespace shakedown::report
