#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/units.h"

// Emulated zones on one Linux machine: real processes and TCP, with a known impairment.
namespace shakedown::lab {

struct LabSpec {
  int zones = 2;
  int hosts_per_zone = 4;
  // These four apply between zones, in each direction.
  Seconds delay{1e-3};
  Seconds jitter{0};
  Bandwidth rate{1e9};
  double loss = 0;
  // Interfaces on each host: eth0, eth1, ...
  int rails = 1;
  // Caps each of every host's own links.
  std::optional<Bandwidth> host_rate;
  // Caps the links of single hosts, by "b1", or one of them, by "b1/eth1".
  std::map<std::string, Bandwidth> slow_hosts;
};

// Why no lab can start here and how to mend that, or nothing if one can.
std::optional<std::string> why_unavailable();

// Runs `command` in a new lab and returns its exit code. The caller must have one thread only.
int run(const LabSpec& spec, const std::vector<std::string>& command);

// From inside a lab: runs `command` on a host, with this process's streams, environment and
// directory, and returns its exit code. Like ssh, it hangs while the host is frozen or cut off.
int exec_on_host(const std::string& host, const std::vector<std::string>& command);

enum class Fault { kill, freeze, cut };

// From inside a lab. Returns once the fault has taken effect.
void inflict(Fault fault, const std::string& host);

// From the lab's own command: takes one link of a host down for a moment, so many times.
void flap(const std::string& host, const std::string& interface, int times);

}  // namespace shakedown::lab
