#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "records/nccl_log.h"
#include "records/placement.h"

namespace shakedown::topology {

// A rank of the whole job, where it said that it ran.
struct SeenRank {
  int rank = 0;
  std::optional<int> world_size;
  // What its host is called; the first that is known counts.
  std::vector<std::string> host_names;
};

// Only the processes whose rank in the world communicator is known.
std::vector<SeenRank> ranks_in(const NcclLog& log);

struct IntendedOrder {
  RankMap ranks;
  // It has a rank for each host, and the job may start any equal number on each.
  bool hosts_only = false;
  // Further names of a host, and hosts that the job should have left alone.
  std::multimap<std::string, std::string> aliases;
};

struct MisplacedRank {
  int rank = 0;
  // Nothing for a rank that should not exist.
  std::optional<std::string> intended_host;
  std::string actual_host;
};
SHAKEDOWN_FIELDS(MisplacedRank, rank, intended_host, actual_host)

struct Verification {
  OrderCheck check;
  // In rank order, by the intended names where they are known.
  RankMap seen;
  std::size_t intended_ranks = 0;
  std::vector<MisplacedRank> mismatches;
  // Intended ranks that did not report, or whose host cannot be told from another.
  std::vector<int> unseen_ranks;
};

// Verified only if every intended rank was seen on its host. `source` names the witness in the
// text: "the probe".
Verification verify_order(const IntendedOrder& intended, const std::vector<SeenRank>& seen,
                          const std::string& source);

}  // namespace shakedown::topology
