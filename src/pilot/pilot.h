#pragma once

#include "pilot/setup.h"
#include "report/pilot_report.h"
#include "stage/stage.h"

namespace shakedown::pilot {

struct PilotResult {
  Evidence evidence;
  report::JudgedPilot judged;
  // Absolute.
  os::Path report;

  Answer<report::JudgedPilot> answer() const { return report::pilot_answer(evidence, judged); }
};

// Climbs the stages and writes the report. With `resume`, goes on from what `out` holds, if it
// holds a run.
PilotResult run_pilot(const Setup& setup, const os::Path& out, bool resume);

// Both judge what a run directory holds.
PilotResult result_in(const os::Path& out);
PilotResult write_report(const os::Path& out);

// A new run directory; or with `resume` the one in `out`, if it has the same inputs.
RunDirectory open_run(const Setup& setup, const os::Path& out, bool resume);

// Runs those of `stages` that the directory does not hold yet. An acceptance goes on without the
// hosts that it cannot reach.
void climb(const Setup& setup, std::vector<stage::Stage> stages, RunDirectory& directory);

Option confirm_drill_option();
// Takes the confirmation from the flag, or else asks on a terminal. Returns why the candidate's
// drill may still not run.
std::optional<std::string> confirm_drill(const Arguments& arguments, Setup& setup);

// Returns --out, once the job is known to harm no checkpoint and the user has had a say on the
// drill.
os::Path clear_to_start(const Arguments& arguments, Setup& setup);

}  // namespace shakedown::pilot
