#pragma once

#include <map>
#include <vector>

#include "stages/net/zone_tally.h"

namespace shakedown::net {

// Every direction of up to 128 hosts is listed, and of up to 32 hosts with all its detail.
constexpr std::size_t most_listed_directions = 16'384;
constexpr std::size_t most_detailed_directions = 1024;

// Turns outcomes into a NetResult as they come, in memory that does not grow with their number.
class NetTally {
 public:
  explicit NetTally(const Hosts& hosts);

  // Before a step runs: marks the directions whose single round trips are needed.
  void prepare(NetStep& step);
  // The outcomes of one step must come together, followed by end_step().
  void take(const NetStep& step, const Direction& direction, const ProbeOutcome& outcome);
  void end_step();

  // The slower direction's throughput alone.
  std::optional<double> rate_alone(const Direction& pair) const;
  // With pairs, zone pairs, unmeasured hosts and the coverage's counts of pairs.
  NetResult result() const;

 private:
  using HostPlacePair = std::pair<std::uint32_t, std::uint32_t>;

  ZoneTally& zone_tally_of(const Direction& direction);

  const Hosts& hosts_;
  std::vector<std::string> zones_;
  // By host. One past the last zone stands for none.
  std::vector<std::size_t> zone_of_;
  std::vector<ZoneTally> zone_tallies_;
  // A place for each direction.
  std::vector<bool> measured_;
  std::vector<bool> listed_;
  std::map<HostPlacePair, Link> links_;
  NetCoverage coverage_;
};

}  // namespace shakedown::net
