#include "lab/layout.h"

#include <fmt/format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "core/text.h"

namespace shakedown::lab {

std::string LabHost::name() const { return zone_name(zone) + std::to_string(number); }
std::string LabHost::ipv4(int rail) const {
  return fmt::format("10.{}.{}.{}", 77 + rail, zone + 1, number);
}
std::string LabHost::ipv6() const { return fmt::format("fd77::{}:{}", zone + 1, number); }
std::string LabHost::mac(int rail) const {
  return fmt::format("02:00:0a:{:02x}:{:02x}:{:02x}", 77 + rail, zone + 1, number);
}
std::string LabHost::port(int rail) const { return port_name(name(), interface_name(rail)); }

std::string interface_name(int rail) { return "eth" + std::to_string(rail); }
std::string port_name(const std::string& host, const std::string& interface) {
  return "to-" + host + (interface == interface_name(0) ? "" : "-" + interface);
}

std::string zone_name(int zone) { return {static_cast<char>('a' + zone)}; }
std::string relay_port(int zone) { return "relay-" + zone_name(zone); }

std::vector<LabHost> hosts_of(const LabSpec& spec) {
  std::vector<LabHost> hosts;
  for (int zone = 0; zone < spec.zones; ++zone) {
    for (int number = 1; number <= spec.hosts_per_zone; ++number) hosts.push_back({zone, number});
  }
  return hosts;
}

os::Path hosts_file_path() { return state_folder / "hosts"; }
os::Path exec_socket_path(const std::string& host) { return state_folder / (host + ".exec"); }
os::Path fault_socket_path(const std::string& host) { return state_folder / (host + ".fault"); }
os::Path silence_marker_path(const std::string& host) { return state_folder / (host + ".silent"); }

bool is_silent(const std::string& host) {
  return ::access(silence_marker_path(host).c_str(), F_OK) == 0;
}

std::string own_host_name() {
  utsname system{};
  ::uname(&system);
  return system.nodename;
}

void require_inside_lab() {
  if (::access(hosts_file_path().c_str(), F_OK) == 0) return;
  throw bad_input({}, "this command works only inside a lab",
                  "start one around it: shakedown lab -- COMMAND...");
}

void require_host(const std::string& host) {
  require_inside_lab();
  const std::string lines = os::read_file(hosts_file_path()).value_or("");
  std::vector<std::string> names;
  for (const std::string_view line : split(trim(lines), '\n')) {
    names.emplace_back(line.substr(0, line.find(' ')));
  }
  require_among(host, names);
}

void require_among(const std::string& host, const std::vector<std::string>& names) {
  if (std::ranges::find(names, host) != names.end()) return;
  throw bad_input({}, "this lab has no host " + in_quotes(host),
                  "use one of " + list_briefly(names, 12));
}

}  // namespace shakedown::lab
