#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace shakedown::os {

std::string own_hostname();

// A container bridge, an overlay or HyperPod's link to its own agent. Such an interface may have
// the same address on every host, and carries no job traffic.
bool is_host_internal(std::string_view interface);

struct OwnAddress {
  std::string interface;
  std::string text;
  int ip_version = 4;
  bool is_loopback = false;
  // The address with its host's bits cleared.
  std::string subnet;
};

// Of the interfaces that are up, without link-local ones.
std::vector<OwnAddress> list_own_addresses(bool with_all_others = false);

// Empty if the name does not resolve.
std::set<std::string> addresses_behind_name(const std::string& name);

// The interface whose address this host would send from. Nothing is sent.
std::optional<std::string> interface_towards(const std::string& host);

// An address of this host, on `interface` and of `ip_version` where those are given. One that
// `known_as` resolves to comes first, then one on the same interface. Throws if there is none.
std::string choose_own_address(const std::string& known_as,
                               const std::optional<std::string>& interface,
                               std::optional<int> ip_version);

}  // namespace shakedown::os
