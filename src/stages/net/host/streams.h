#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "os/socket.h"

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

// So that a link which compresses gains nothing.
std::vector<char> incompressible_bytes(std::size_t count);

}  // namespace shakedown::net
