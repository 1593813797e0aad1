#pragma once

#include <string>
#include <vector>

#include "os/files.h"
#include "stages/monitor/host/counter_growth.h"
#include "stages/monitor/host/driver_counters.h"

namespace shakedown::monitor {

// The interfaces that carry the host's traffic, each byte once: no loopback, no member of a bond
// and no containers' bridge.
std::vector<std::string> traffic_interfaces();

// The network counters that this host has. None needs root.
class HostCounters {
 public:
  // /proc and /sys are under `root`.
  HostCounters(const os::Path& root, std::vector<std::string> interfaces);

  CounterReadings read() const;

 private:
  struct PortFile {
    os::Path path;
    Signal signal;
    double scale;
    // InfiniBand's narrow counters stop here, and then tell nothing more.
    std::uint64_t ceiling;
  };

  void find_port_files(const os::Path& device);

  os::Path proc_net_;
  std::vector<std::string> interfaces_;
  std::vector<DriverCounters> drivers_;
  std::vector<PortFile> port_files_;
};

}  // namespace shakedown::monitor
