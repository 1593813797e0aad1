#pragma once

#include "os/clock.h"

namespace shakedown::agent {

// Stamps the job's lines and the monitor's samples alike. It starts at the wall clock and is then
// steady, so that a stepped system clock cannot pass for a stall.
inline double clock_s() {
  static const double origin_s = os::wall_clock_s() - os::steady_now().count();
  return origin_s + os::steady_now().count();
}

}  // namespace shakedown::agent
