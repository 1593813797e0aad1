#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "records/signals.h"

namespace shakedown::monitor {

struct CounterReading {
  Signal signal;
  std::uint64_t value = 0;
  // What one count stands for.
  double scale = 1;
};

// By the device and the counter's name.
using CounterReadings = std::map<std::string, CounterReading>;

// Turns readings into each signal's growth, summed over the host's devices.
class CounterGrowth {
 public:
  // Since the readings before. A signal is left out if one of its counters was reset, is new or
  // is gone.
  std::map<Signal, double> advance(const CounterReadings& readings);
  std::uint64_t resets() const { return resets_; }

 private:
  struct Earlier {
    CounterReading reading;
    std::uint64_t largest_growth = 0;
  };

  std::map<std::string, Earlier> earlier_;
  std::uint64_t resets_ = 0;
};

}  // namespace shakedown::monitor
