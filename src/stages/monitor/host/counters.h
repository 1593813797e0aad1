#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "os/files.h"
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

// The interfaces that carry the host's traffic, each byte once: no loopback, no member of a bond
// and no containers' bridge.
std::vector<std::string> traffic_interfaces();

struct PortFile {
  os::Path path;
  Signal signal;
  double scale = 1;
  // InfiniBand's narrow counters stop here, and then tell nothing more.
  std::uint64_t ceiling = UINT64_MAX;
};

// The network counters that this host has. None needs root.
class HostCounters {
 public:
  // /proc and /sys are under `root`.
  HostCounters(const os::Path& root, std::vector<std::string> interfaces);

  CounterReadings read() const;

 private:
  os::Path proc_net_;
  std::vector<std::string> interfaces_;
  os::Descriptor socket_;
  std::vector<std::string> ena_interfaces_;
  std::vector<PortFile> port_files_;
};

}  // namespace shakedown::monitor
