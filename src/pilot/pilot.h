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

  void write_report() const;
  Answer<report::JudgedPilot> answer() const { return report::pilot_answer(evidence, judged); }
};

// Climbs the stages and writes the report. With `resume`, goes on from what `out` holds, if it
// holds a run.
PilotResult run_pilot(const Setup& setup, const os::Path& out, bool resume);

// Judges what a run directory holds.
PilotResult result_in(const os::Path& out);

// A new run directory; or with `resume` the one in `out`, if it has the same inputs.
RunDirectory open_run(const Setup& setup, const os::Path& out, bool resume);

// Runs those of `stages` that the directory does not hold yet. An acceptance goes on without the
// hosts that it cannot reach.
void climb(const Setup& setup, std::vector<stage::Stage> stages, RunDirectory& directory);

}  // namespace shakedown::pilot
