#pragma once

#include <vector>

#include "pilot/setup.h"
#include "stage/stage.h"

// The pilot's own two stages need more than a context, so they refer to the whole setup, which
// must outlive them.
namespace shakedown::pilot {

using stage::gate_from;

stage::Stage job_stage(const Setup& setup);
stage::Stage drill_stage(const Setup& setup);

// Those of the table, and then these two.
std::vector<stage::Stage> pilot_stages(const Setup& setup);

// The rest are parts of the job's stage that tune's trials need too.

// Tries each placement that spans zones and has not passed yet, with one host a zone.
std::optional<Gate> try_zones(const Setup& setup, fleet::Fleet& fleet, RunDirectory& directory);

// Makes one run of the job, which outlives our connection to its hosts. A run that our own fault
// spoiled all the same is made again, and gives a gate if that cannot be done.
std::variant<job::JobResult, Gate> run_unspoiled(const Setup& setup, fleet::Fleet& fleet,
                                                 const Placement& side,
                                                 const std::function<job::JobResult()>& run);

// Records where the run's ranks really ran, going by its `output`. If some ran on the other side's
// hosts, it says nothing about `side`, and is unusable.
void check_run_order(const Setup& setup, const fleet::Fleet& fleet, const Placement& side,
                     const os::Path& output, job::JobResult& ended);

// Why the pilot must stop after this run, if its transport is at fault.
std::optional<Gate> transport_gate(const job::JobSpec& job, const Placement& side,
                                   const JobRun& run);
// The same, or because the job does not start. Throws if the run is unusable.
std::optional<Gate> gate_after_run(const std::string& stage, const Setup& setup,
                                   const job::JobResult& result, const os::Path& output,
                                   RunDirectory& directory);

}  // namespace shakedown::pilot
