#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/host.h"
#include "records/step_log.h"

namespace shakedown {

inline const std::string baseline_name = "baseline";
inline const std::string candidate_name = "candidate";

struct Placement {
  // baseline_name or candidate_name.
  std::string name;
  Hosts hosts;
  Environment env;
  // What the recipe says of this side's job.
  Settings settings;
  // By host: the network nodes above it, top first, where a topology gives them.
  std::map<std::string, std::vector<std::string>> paths;
  // False where the job starts its own ranks and nothing says how many a host has.
  bool ranks_known = true;
};
SHAKEDOWN_FIELDS(Placement, name, hosts, env, settings, paths, ranks_known)

struct Rank {
  int rank = 0;
  int node_rank = 0;
  int local_rank = 0;
  std::string host;
  std::optional<std::string> zone;
};
SHAKEDOWN_FIELDS(Rank, rank, node_rank, local_rank, host, zone)

using RankMap = std::vector<Rank>;

inline const std::string order_verified = "verified";
inline const std::string order_mismatch = "mismatch";
inline const std::string order_unverified = "unverified";

// Whether the ranks ran where they were meant to.
struct OrderCheck {
  std::string state = order_unverified;
  // How that is known, or why it is not.
  std::string text;
};
SHAKEDOWN_FIELDS(OrderCheck, state, text)

// One rank a slot, host by host.
inline RankMap rank_map_of(const Hosts& hosts) {
  RankMap ranks;
  int node_rank = 0;
  for (const Host& host : hosts) {
    for (int slot = 0; slot < host.slots; ++slot) {
      ranks.push_back({static_cast<int>(ranks.size()), node_rank, slot, host.name, host.zone});
    }
    ++node_rank;
  }
  return ranks;
}

}  // namespace shakedown
