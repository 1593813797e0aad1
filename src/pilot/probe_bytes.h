#pragma once

#include <string>

#include "pilot/setup.h"

namespace shakedown::pilot {

// What AWS gives one TCP connection between zones.
constexpr Bandwidth assumed_stream_rate{5e9};

// About the most payload that a stage's probes will send between zones. Each sender is taken to
// reach net.expected_rate, or else `assumed_stream_rate` on each connection.
double most_probe_bytes(const Setup& setup, const std::string& stage);

}  // namespace shakedown::pilot
