#include "pilot/drill.h"

#include "pilot/stage.h"

namespace shakedown::pilot {

PilotResult run_drill(const Setup& setup, const os::Path& out, bool resume) {
  {
    fleet::Fleet fleet{launcher_of(setup.recipe), setup.placements.hosts()};
    RunDirectory directory = open_run(setup, out, resume);
    const stage::Stage stage = drill_stage(setup);
    if (!stage.is_finished(setup, directory.evidence())) stage.run(setup, fleet, directory);
  }
  PilotResult result = result_in(out);
  result.write_report();
  return result;
}

}  // namespace shakedown::pilot
