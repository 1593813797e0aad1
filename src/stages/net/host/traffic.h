#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "os/socket.h"
#include "records/probe.h"

namespace shakedown::net {

// Connections that load a link together, each on a thread of its own.
using Streams = std::vector<os::Connection>;

// Sends until the other end stops the streams. Throws if it has not by the deadline. With a rate,
// each stream sends that much, in evenly spaced packets.
void fill_streams(const Streams& streams, std::optional<double> bits_per_s,
                  const os::Deadline& deadline);
// Tells `is_enough` the size of each arrival, one call at a time, and stops the streams once it
// says so. Throws if a stream ends sooner.
void drain_streams(const Streams& streams, const std::function<bool(std::size_t)>& is_enough);
void abort_streams(const Streams& streams);

ProbeOutcome time_round_trips(const os::Connection& connection, const ProbeSpec& spec,
                              Seconds warm_up, bool wants_samples);

// The other end. Returns when the connection ends.
void echo_round_trips(const os::Connection& connection, std::uint64_t message_bytes);

}  // namespace shakedown::net
