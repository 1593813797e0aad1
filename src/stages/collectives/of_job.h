#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collective/spec.h"
#include "records/collective.h"
#include "records/trace.h"
#include "topology/place.h"

// The calls that a job makes and the groups that make them, and their place in a sweep.
namespace shakedown::collectives {

JobCalls job_calls_of(const collective::ReplaySpec& replay);
JobCalls job_calls_of(const JobProfile& profile);
JobCalls job_calls_in_logs(const std::vector<std::string>& paths);

// From profiler traces or NCCL logs. Throws a bad-input Error if they give no sizes.
JobCalls read_job_calls(const std::vector<std::string>& paths);

// The weightiest few that are among these collectives.
std::vector<collective::SizedCall> calls_to_sweep(const JobCalls& job,
                                                  const std::vector<Operation>& operations);

// Records the job's calls in the sweep, each with its row.
void mark_job_calls(CollectiveSweep& sweep, JobCalls job);

struct GroupRequest {
  // By "tp", "cp", "pp", "dp" and "ep". Those left out are filled in as `place` does.
  std::map<std::string, int> sizes;
  topology::DimensionOrder order = topology::megatron_order();
  // Where it is not given, the job's own call in a group of that size is made, or else one of
  // `fallback_bytes`.
  std::optional<Bytes> size;
  std::uint64_t fallback_bytes = 0;
};

// The kinds of group with more than one rank, as Megatron lays them out over these hosts' slots.
// Throws a bad-input Error without a place if the sizes do not fit them.
std::vector<collective::GroupSpec> lay_out_groups(const GroupRequest& request, const Hosts& hosts,
                                                  const JobCalls& job);

// Fills in how many of each row's groups span hosts and zones.
void count_crossings(std::vector<GroupRow>& rows, const std::vector<collective::GroupSpec>& groups,
                     const RankMap& ranks);

}  // namespace shakedown::collectives
