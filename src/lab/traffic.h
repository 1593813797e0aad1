#pragma once

#include <array>
#include <cstdint>

#include "core/fields.h"
#include "lab/layout.h"

namespace shakedown::lab {

struct LinkCounters {
  // Delivered, retransmissions included.
  std::uint64_t tcp_payload_bytes = 0;
  std::uint64_t frames = 0;
  // To the link's loss, or to its full queue.
  std::uint64_t dropped_frames = 0;
};
SHAKEDOWN_FIELDS(LinkCounters, tcp_payload_bytes, frames, dropped_frames)

// The relay counts in a mapped file, where any process of the lab can read it.
struct TrafficCounters {
  std::int64_t zones = 0;
  // Lost because the relay itself fell behind.
  std::uint64_t overrun_frames = 0;
  // By the zone from, then the zone to.
  std::array<std::array<LinkCounters, most_zones>, most_zones> links{};
};

TrafficCounters read_traffic_counters();

}  // namespace shakedown::lab
