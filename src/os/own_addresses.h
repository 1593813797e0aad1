#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace shakedown::os {

// A container bridge, an overlay or HyperPod's link to its own agent. Such an interface may have
// the same address on every host, and carries no job traffic.
bool is_host_internal(std::string_view interface);

// An address of this host, on `interface` and of `ip_version` where those are given. One that
// `known_as` resolves to comes first, then one on the same interface. Throws if there is none.
std::string choose_own_address(const std::string& known_as,
                               const std::optional<std::string>& interface,
                               std::optional<int> ip_version);

}  // namespace shakedown::os
