#pragma once

#include <optional>
#include <vector>

#include "pilot/setup.h"
#include "tune/knobs.h"

namespace shakedown::tune {

// A fifth of the job's window, within bounds, unless the recipe says.
job::Window trial_window(const job::JobSpec& job, const TuneOptions& options);

// Makes trials and records them. Those that the run directory holds are not made again, but told
// in their order. Where the hosts or the job allow no trial, each method throws a Gate.
class Trials {
 public:
  // `setup` is without any adjustment.
  Trials(const pilot::Setup& setup, const TuneOptions& options, fleet::Fleet& fleet,
         RunDirectory& directory);

  // Of what `wanted` says, up to its result.
  tuning::Trial make(const tuning::Trial& wanted);

  // These need each side's first trial.
  Diagnosis diagnosis() const;
  bool collectives_can_show(const Space& space) const;

 private:
  std::optional<JobRun> first_run(const std::string& placement) const;
  std::optional<collective::ReplaySpec> collectives_of_job() const;
  job::JobSpec spec_for(const tuning::Trial& trial) const;
  job::JobResult run(const job::JobSpec& spec, const Placement& side, tuning::Trial& trial);
  void weigh(const job::JobSpec& spec, const job::JobResult& result, tuning::Trial& trial) const;

  const pilot::Setup& setup_;
  const TuneOptions& options_;
  fleet::Fleet& fleet_;
  RunDirectory& directory_;
  // From an earlier start of this search.
  std::vector<tuning::Trial> untold_;
  int recorded_ = 0;
};

}  // namespace shakedown::tune
