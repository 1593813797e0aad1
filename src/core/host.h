#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/fields.h"

namespace shakedown {

struct Host {
  std::string name;
  int slots = 1;
  std::optional<std::string> zone;
  // The fabric's address, where the login name leads elsewhere.
  std::optional<std::string> address;

  // Where other hosts reach this one.
  const std::string& reach_at() const { return address ? *address : name; }
  bool operator==(const Host&) const = default;
};
SHAKEDOWN_FIELDS(Host, name, slots, zone, address)

// In rank order.
using Hosts = std::vector<Host>;
using Environment = std::map<std::string, std::string>;

int total_slots(const Hosts& hosts);
std::vector<std::string> names_of(const Hosts& hosts);
// The known zones, in the order of their first hosts.
std::vector<std::string> zones_of(const Hosts& hosts);

constexpr std::size_t most_hosts_in_a_list = 1'000'000;

// Expands Slurm's "gpu[01-16,20],login1"; a name may hold several ranges. Throws a bad-input
// Error without a place.
std::vector<std::string> expand_host_list(std::string_view list);

}  // namespace shakedown
