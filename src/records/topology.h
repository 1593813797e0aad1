#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/host.h"

namespace shakedown {

// A host and where it sits.
struct SitedHost {
  std::string name;
  // Its other names, such as an instance id, a DNS name or an address.
  std::vector<std::string> aliases;
  std::optional<std::string> zone;
  std::optional<std::string> address;
  std::optional<int> slots;
  std::optional<std::string> instance_type;
  // The network nodes above it, top first, without its zone. Empty where its place is unknown.
  std::vector<std::string> path;
  // The UltraServer or NVLink domain that it shares with other hosts.
  std::optional<std::string> fast_domain;
};
SHAKEDOWN_FIELDS(SitedHost, name, aliases, zone, address, slots, instance_type, path, fast_domain)

struct Topology {
  // In the order in which they were given.
  std::vector<SitedHost> hosts;
  std::vector<std::string> warnings;
};
SHAKEDOWN_FIELDS(Topology, hosts, warnings)

}  // namespace shakedown
