#pragma once

#include <string>
#include <vector>

#include "topology/verify.h"

// Where a job's ranks were meant to run, and where they ran.
namespace shakedown::formats {

// Where a job's output says that its ranks ran.
struct RankSightings {
  // From lines like "shakedown-rank 3 of 8 on HOST", which the probe and step replay print.
  std::vector<topology::SeenRank> probed;
  // From NCCL's debug lines.
  std::vector<topology::SeenRank> logged;
  std::vector<std::string> warnings;
};

// The files are parts of one job's output.
RankSightings read_rank_sightings(const std::vector<std::string>& paths);
std::vector<topology::SeenRank> probed_ranks_in(std::string_view text);

// A rank map as JSON or CSV, the answer of `place --json`, a hosts file, an Open MPI rankfile, or
// a SLURM_HOSTFILE.
topology::IntendedOrder read_intended_order(const std::string& path);

}  // namespace shakedown::formats
