#pragma once

#include <map>
#include <string>

#include "os/descriptor.h"
#include "stages/monitor/host/counter_growth.h"

namespace shakedown::monitor {

// ENA's allowance counters, as `ethtool -S` gets them, without a process for each reading.
class DriverCounters {
 public:
  explicit DriverCounters(std::string interface);

  bool has_any() const { return !wanted().empty(); }
  void read(CounterReadings& readings) const;

 private:
  // By their place among the driver's counters, which moves when its queues change.
  std::map<std::size_t, std::pair<std::string, Signal>> wanted() const;
  std::uint32_t count() const;
  bool ask(void* request) const;

  std::string interface_;
  os::Descriptor socket_;
};

}  // namespace shakedown::monitor
