#pragma once

#include <cstdint>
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

struct LabHost {
  // From 0.
  int zone = 0;
  // From 1.
  int number = 1;

  std::string name() const;
  std::string ipv4(int rail = 0) const;
  std::string ipv6() const;
  std::string mac(int rail = 0) const;
  // The end of the host's cable that is plugged into its zone's bridge.
  std::string port(int rail = 0) const;
};

std::string interface_name(int rail);
std::string port_name(const std::string& host, const std::string& interface);

// Where the lab's command runs: in zone a, but no host.
constexpr LabHost login_node{.zone = 0, .number = 254};
inline const std::string login_name = "lab";
// This byte of a MAC address is the zone, counted from 1.
constexpr std::size_t mac_zone_byte = 4;

std::string zone_name(int zone);
// The relay's end of its cable to a zone's bridge.
std::string relay_port(int zone);
std::vector<LabHost> hosts_of(const LabSpec& spec);

os::Path hosts_file_path();
os::Path exec_socket_path(const std::string& host);
os::Path fault_socket_path(const std::string& host);
// Exists once the host is frozen or cut off.
os::Path silence_marker_path(const std::string& host);
bool is_silent(const std::string& host);
std::string own_host_name();

// Each throws a bad-input Error unless it holds.
void require_inside_lab();
void require_host(const std::string& host);
void require_among(const std::string& host, const std::vector<std::string>& names);

}  // namespace shakedown::lab
