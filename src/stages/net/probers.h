#pragma once

#include <memory>

#include "fleet/fleet.h"
#include "stages/net/run.h"

namespace shakedown::net {

// The fleet and the hosts must outlive a prober.
std::unique_ptr<Prober> make_tcp_prober(fleet::Fleet& fleet, const Hosts& hosts,
                                        const ProbeRoute& route);
// One rank on each host.
std::unique_ptr<Prober> make_mpi_prober(fleet::Fleet& fleet, const Hosts& hosts,
                                        const ProbeRoute& route);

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

// Calling it waits for the traffic's end.
using PendingRates = std::function<std::vector<StreamRate>()>;
// TCP throughput from the first host of each pair to the second, all pairs at once. Returns once
// the traffic has begun. A pair that fails does not stop the others.
PendingRates start_streams(fleet::Fleet& fleet, const std::vector<HostPair>& pairs,
                           const StreamOptions& options);

}  // namespace shakedown::net
