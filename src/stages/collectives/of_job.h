#pragma once

#include <string>
#include <vector>

#include "collective/spec.h"
#include "records/collective.h"
#include "records/nccl_log.h"
#include "records/trace.h"

// The calls that a job makes, and their place in a sweep.
namespace shakedown::collectives {

JobCalls job_calls_of(const collective::ReplaySpec& replay);
JobCalls job_calls_of(const JobProfile& profile);
JobCalls job_calls_of(const NcclLog& log);

// From profiler traces or NCCL logs. Throws a bad-input Error if they give no sizes.
JobCalls read_job_calls(const std::vector<std::string>& paths);

// The weightiest few that are among these collectives.
std::vector<collective::SizedCall> calls_to_sweep(const JobCalls& job,
                                                  const std::vector<Operation>& operations);

// Records the job's calls in the sweep, each with its row.
void mark_job_calls(CollectiveSweep& sweep, JobCalls job);

}  // namespace shakedown::collectives
