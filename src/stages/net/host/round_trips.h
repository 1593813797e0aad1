#pragma once

#include "os/socket.h"
#include "records/probe.h"

namespace shakedown::net {

ProbeOutcome time_round_trips(const os::Connection& connection, const ProbeSpec& spec,
                              Seconds warm_up, bool wants_samples);

// The other end. Returns when the connection ends.
void echo_round_trips(const os::Connection& connection, std::uint64_t message_bytes);

}  // namespace shakedown::net
