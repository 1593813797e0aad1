#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "records/probe.h"

// A TCP probe takes three steps, so that many can start their traffic together:
//   receiver: probe_listen, probe_accept,  probe_receive
//   sender:                 probe_connect, probe_send
namespace shakedown::net {

// For any one socket wait. Longer than an agent may be silent, so that by then it is known whether
// the other host is lost or only the path to it.
constexpr Seconds probe_patience{12};

// Each task takes one, filled in as far as the steps before it allow.
struct Probe {
  // The probe's own. The receiver takes only connections that bring it.
  std::string token;
  ProbeSpec spec;
  // Where the sender finds the receiver, and whether the receiver listens there alone.
  std::string host;
  bool listens_at_host_only = false;
  std::optional<std::string> interface;
  std::optional<int> ip_version;
  std::uint16_t port = 0;
  double warm_up_s = 0;
  // How long the streams go on after their window.
  double overlap_s = 0;
  bool wants_samples = false;
};
SHAKEDOWN_FIELDS(Probe, token, spec, host, listens_at_host_only, interface, ip_version, port,
                 warm_up_s, overlap_s, wants_samples)

// Gives the Probe, with its host and port.
Json probe_listen(const Json& arguments);
// Closes the port.
Json probe_accept(const Json& arguments);
// Gives {"round_trip_s": number}.
Json probe_connect(const Json& arguments);
// Gives a Throughput, or null without streams.
Json probe_receive(const Json& arguments);
// Gives {"outcome": ProbeOutcome, "streams": Retransmissions or null}.
Json probe_send(const Json& arguments);

}  // namespace shakedown::net
