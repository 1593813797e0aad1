#pragma once

namespace shakedown::os {

// The kernel headers that go with glibc 2.28 lack these. Each has one number on x86-64 and aarch64,
// and a kernel that is too old answers with an error.
constexpr long pidfd_open_call = 434;
constexpr long close_range_call = 436;
constexpr int packet_ignore_outgoing = 23;

}  // namespace shakedown::os
