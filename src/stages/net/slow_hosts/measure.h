#pragma once

#include <map>

#include "records/slow_hosts.h"
#include "stages/net/run.h"

namespace shakedown::net {

// The duration is that of each test in each direction.
struct SlowHostOptions : StreamOptions {
  // Of one host's link. Without it, a fleet that is slow throughout looks sound.
  std::optional<Bandwidth> expected_rate;
  // By host: the network nodes above it, top first, where a topology gives them.
  std::map<std::string, std::vector<std::string>> paths;

  // By host. Hosts of different types are not compared.
  std::map<std::string, std::string> machine_types;
};

// Throws for no host's fault: a test that fails counts against its two hosts, and a host that is
// lost stays undecided.
SlowHostSearch find_slow_hosts(fleet::Fleet& fleet, const Hosts& hosts,
                               const SlowHostOptions& options);

// Where no host is a suspect.
Seconds expected_slow_host_time(const SlowHostOptions& options);

}  // namespace shakedown::net
