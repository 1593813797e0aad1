#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collective/spec.h"
#include "records/collective.h"
#include "topology/place.h"

namespace shakedown::collectives {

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
