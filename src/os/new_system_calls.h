#pragma once

namespace shakedown::os {

// The kernel headers that go with glibc 2.28 lack these. New calls have one number on x86-64 and
// aarch64, and a kernel without one answers ENOSYS.
constexpr long pidfd_open_call = 434;
constexpr long close_range_call = 436;

}  // namespace shakedown::os
