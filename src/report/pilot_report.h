#pragma once

#include <optional>
#include <string>
#include <vector>

#include "document/document.h"
#include "models/plan_text.h"
#include "options/command.h"
#include "records/evidence.h"
#include "records/verdict.h"
#include "stages/collectives/curves.h"
#include "stages/monitor/timeline/timeline.h"
#include "verdict/cause/cause.h"

// A pilot is judged once, and each form of its report shows that one result.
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

// One screen, the verdict first.
Blocks terminal_summary(const Evidence& evidence, const JudgedPilot& judged, bool colour);

// For to_html() and to_markdown().
Document pilot_document(const Evidence& evidence, const JudgedPilot& judged);

// With its summary, its warnings and its exit code.
Answer<JudgedPilot> pilot_answer(const Evidence& evidence, const JudgedPilot& judged);

// Figures for a spreadsheet: plain numbers under the JSON's keys, which carry their units. Unknown
// is an empty cell. It gives one table with a column a key; or, without a name, all but the
// longest, with a line a value.
std::string csv_report(const Evidence& evidence, const Verdict& verdict,
                       const std::optional<std::string>& table);
std::vector<std::string> csv_table_names();

// The same figures, with each host called host-N and only the text that is on an allow-list.
// `recipe` takes the place of the plan's.
Evidence redacted(const Evidence& evidence, const std::string& recipe);

}  // namespace shakedown::report
