#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>
#include <string_view>

#include "lab/lab.h"

namespace shakedown::lab {

// One direction between two zones: decides when each frame comes out. It reads no clock.
class ZoneLink {
 public:
  ZoneLink(const LabSpec& spec, std::uint32_t seed);

  // Nothing if the frame is lost or finds the queue full. Never earlier than the last answer.
  std::optional<Seconds> admit(Seconds arrival, std::size_t bytes);

 private:
  LabSpec spec_;
  Seconds longest_wait_;
  std::mt19937 random_;
  Seconds busy_until_{0};
  Seconds last_delivery_{0};
};

// Of an Ethernet frame; 0 unless it is TCP over IPv4 or IPv6.
std::size_t tcp_payload_bytes(std::string_view frame);

}  // namespace shakedown::lab
