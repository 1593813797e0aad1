#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/units.h"
#include "options/setting.h"

namespace shakedown::net {

// Which way TCP probes take. By default, to the host's address or name.
struct ProbeRoute {
  std::optional<std::string> interface;
  // 4 or 6.
  std::optional<int> ip_version;
};

constexpr Seconds default_net_budget{1200};

struct NetOptions {
  bool rtt = true;
  // Alone, and all pairs at once.
  bool throughput = true;
  bool loaded = true;
  // These three run on one pair of each zone pair.
  bool large = false;
  bool duplex = false;
  bool loss = true;
  // Needs `throughput`.
  bool slow_hosts = true;
  // Of each measurement in each direction. Pairs that take turns in a round share it.
  Seconds duration{1};
  // Of the run that outlasts burst credits; 0 for none. Without it: long, unless the hosts share
  // one machine.
  std::optional<Seconds> sustain;
  // Rounds that do not fit are left out.
  std::optional<Seconds> budget;
  std::optional<int> most_rounds;
  // Connections that load the link together. Clouds cap a single one.
  int streams = 4;
  std::vector<Bytes> large_sizes = {Bytes{64 << 10}, Bytes{1 << 20}};
  bool over_mpi = false;
  ProbeRoute route;
  // What a healthy host's link carries, which shows a fleet that is slow throughout.
  std::optional<Bandwidth> expected_rate;
};

SettingList settings_of(NetOptions& options);

}  // namespace shakedown::net
