#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/units.h"

namespace shakedown::os {

// Seconds since 1970, for timestamps.
inline double wall_clock_s() {
  return Seconds{std::chrono::system_clock::now().time_since_epoch()}.count();
}

// Never steps back, for intervals.
inline Seconds steady_now() { return std::chrono::steady_clock::now().time_since_epoch(); }

class Deadline {
 public:
  explicit Deadline(Seconds from_now) : at_(steady_now() + from_now), span_(from_now) {}

  Seconds left() const { return std::max(at_ - steady_now(), Seconds{0}); }
  Seconds span() const { return span_; }
  bool passed() const { return left() == Seconds{0}; }
  // For poll(2).
  int left_ms() const { return static_cast<int>(std::min(std::ceil(left().count() * 1e3), 2e9)); }

 private:
  Seconds at_;
  Seconds span_;
};

}  // namespace shakedown::os
