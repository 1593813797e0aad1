#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"
#include "records/signals.h"

// A host is asked to `start_monitor`, and then to `read_monitor` every few seconds. Each gives a
// MonitorReply. A monitor that nobody reads ends by itself.
namespace shakedown::monitor {

struct MonitorStart {
  // Names this monitor, and marks its datagrams.
  std::uint64_t token = 0;
  double interval_s = 0;
  bool gpus = false;
  // On a host that sends or echoes probes.
  std::optional<double> probe_interval_s;
  std::optional<std::string> address;
};
SHAKEDOWN_FIELDS(MonitorStart, token, interval_s, gpus, probe_interval_s, address)

struct EchoTarget {
  int path = 0;
  std::string host;
  std::uint16_t port = 0;
};
SHAKEDOWN_FIELDS(EchoTarget, path, host, port)

struct MonitorRead {
  std::uint64_t token = 0;
  // How many samples have arrived so far. The rest come again, so a late reply loses nothing.
  std::uint64_t received = 0;
  std::vector<EchoTarget> targets;
  bool is_last = false;
};
SHAKEDOWN_FIELDS(MonitorRead, token, received, targets, is_last)

// A counter's growth over a span of the agent's clock, or a level. What is unknown is left out.
struct MonitorSample {
  double from_s = 0;
  double to_s = 0;
  std::map<Signal, double> values;
  // Of a probe.
  std::optional<int> path;
};
SHAKEDOWN_FIELDS(MonitorSample, from_s, to_s, values, path)

struct MonitorReply {
  double clock_s = 0;
  std::optional<std::uint16_t> echo_port;
  std::vector<MonitorSample> samples;
  // Both since the start.
  std::uint64_t counter_resets = 0;
  std::vector<std::string> warnings;
};
SHAKEDOWN_FIELDS(MonitorReply, clock_s, echo_port, samples, counter_resets, warnings)

}  // namespace shakedown::monitor
