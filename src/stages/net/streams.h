#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fleet/fleet.h"
#include "stages/net/options.h"

namespace shakedown::net {

struct HostPair {
  Host from;
  Host to;
  // The sender's, where its routes must not choose.
  std::optional<std::string> interface;
};

struct StreamOptions {
  // After a warm-up of at least 0.25 s.
  Seconds duration{0.3};
  int streams = 4;
  ProbeRoute route;
};

struct StreamRate {
  // Unknown if the probe failed, and then `failure` says why.
  std::optional<double> bits_per_s;
  std::string failure;
  // The kernel's, from the handshakes before the load.
  std::optional<double> rtt_us;
};

// TCP throughput from the first host of each pair to the second, all pairs at once. List a pair
// twice, once reversed, for both directions at once. A pair that fails does not stop the others.
std::vector<StreamRate> stream_at_once(fleet::Fleet& fleet, const std::vector<HostPair>& pairs,
                                       const StreamOptions& options);
// Returns once the traffic has begun. Calling the result waits for its end.
std::function<std::vector<StreamRate>()> start_streams(fleet::Fleet& fleet,
                                                       std::vector<HostPair> pairs,
                                                       const StreamOptions& options);

}  // namespace shakedown::net
