#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "lab/lab.h"
#include "os/files.h"

// The names, addresses and files that are the same in every lab.
namespace shakedown::lab {

constexpr int most_zones = 26;
constexpr int most_hosts = 250;
constexpr int most_rails = 8;

// A lab has a /run of its own, so this vanishes with it.
inline const os::Path state_folder = "/run/shakedown-lab";

inline std::string zone_name(int zone) { return {static_cast<char>('a' + zone)}; }
inline std::string interface_name(int rail) { return "eth" + std::to_string(rail); }
// The relay's end of its cable to a zone's bridge.
inline std::string relay_port(int zone) { return "relay-" + zone_name(zone); }
// The end of a host's cable that is plugged into its zone's bridge.
inline std::string port_name(const std::string& host, const std::string& interface) {
  return "to-" + host + (interface == interface_name(0) ? "" : "-" + interface);
}

struct LabHost {
  // From 0.
  int zone = 0;
  // From 1.
  int number = 1;

  std::string name() const { return zone_name(zone) + std::to_string(number); }
  std::string ipv4(int rail = 0) const {
    return fmt::format("10.{}.{}.{}", 77 + rail, zone + 1, number);
  }
  std::string ipv6() const { return fmt::format("fd77::{}:{}", zone + 1, number); }
  std::string mac(int rail = 0) const {
    return fmt::format("02:00:0a:{:02x}:{:02x}:{:02x}", 77 + rail, zone + 1, number);
  }
  std::string port(int rail = 0) const { return port_name(name(), interface_name(rail)); }
};

// Where the lab's command runs: in zone a, but no host.
constexpr LabHost login_node{.zone = 0, .number = 254};
inline const std::string login_name = "lab";
// This byte of a MAC address is the zone, counted from 1.
constexpr std::size_t mac_zone_byte = 4;

std::vector<LabHost> hosts_of(const LabSpec& spec);

inline const os::Path hosts_file_path = state_folder / "hosts";
inline os::Path exec_socket_path(const std::string& host) {
  return state_folder / (host + ".exec");
}
inline os::Path fault_socket_path(const std::string& host) {
  return state_folder / (host + ".fault");
}
// Exists once the host is frozen or cut off.
inline os::Path silence_path(const std::string& host) { return state_folder / (host + ".silent"); }
bool is_silent(const std::string& host);

// Each throws a bad-input Error unless it holds.
void require_inside_lab();
void require_host(const std::string& host);
void require_among(const std::string& host, const std::vector<std::string>& names);

}  // namespace shakedown::lab
