#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "core/text.h"
#include "lab/child.h"
#include "lab/parts.h"
#include "os/process.h"

namespace shakedown::lab {
namespace {

// An ordinary user's PATH often lacks the sbin folders.
os::Path find_iproute_tool(const std::string& name) {
  if (const std::optional<os::Path> path = os::find_program(name)) return *path;
  for (const char* folder : {"/usr/sbin", "/sbin", "/usr/bin", "/bin"}) {
    os::Path path = os::Path(folder) / name;
    if (::access(path.c_str(), X_OK) == 0) return path;
  }
  throw could_not_run("the lab needs the program " + in_quotes(name),
                      "install iproute2: sudo apt-get install iproute2");
}

void run_batch(const std::string& tool, const std::string& script) {
  if (script.empty()) return;
  const os::Finished finished =
      os::run({.argv = {find_iproute_tool(tool).string(), "-batch", "-"}}, Seconds{120}, script);
  if (finished.succeeded()) return;
  throw could_not_run(
      fmt::format("`{}` cannot build the lab's network: {}", tool,
                  finished.status ? replace_all(trim(finished.errors), "\n", "; ") : "timed out"),
      "check that the kernel has its modules: sudo modprobe -a veth bridge sch_tbf");
}

// Zone a's bridge is also the login node's network device, so it has the hosts' device's name.
std::string bridge_name(int zone) { return zone == 0 ? "eth0" : "zone-" + zone_name(zone); }

std::string cabling_script(const LabSpec& spec, const std::vector<RunningHost>& hosts) {
  std::string script;
  for (int zone = 0; zone < spec.zones; ++zone) {
    script += fmt::format(
        "link add {0} address {1} up type bridge mcast_snooping 0\n"
        "link add uplink-{2} master {0} up type veth peer name {3}\n"
        "link set {3} up\n",
        bridge_name(zone), LabHost{zone, login_node.number}.mac(), zone_name(zone),
        relay_port(zone));
  }
  for (const auto& [host, id] : hosts) {
    for (int rail = 0; rail < spec.rails; ++rail) {
      script += fmt::format("link add {} master {} up type veth peer name {} address {} netns {}\n",
                            host.port(rail), bridge_name(host.zone), interface_name(rail),
                            host.mac(rail), id);
    }
  }
  return script;
}

// Each rail is a subnet of its own. The login node is on the first alone.
std::string address_script(const LabHost& own, const LabSpec& spec, int rails) {
  std::string script = "link set lo up\n";
  if (trim(os::read_file("/proc/sys/net/ipv6/conf/eth0/disable_ipv6").value_or("")) == "0") {
    script += fmt::format("link set eth0 addrgenmode none\naddress add {}/64 dev eth0 nodad\n",
                          own.ipv6());
  }
  for (int rail = 0; rail < rails; ++rail) {
    const std::string interface = interface_name(rail);
    script +=
        fmt::format("address add {0}/16 dev {1}\nlink set {1} up\n", own.ipv4(rail), interface);
    // Without ARP the first round trip is like any other, and the machine's ARP table cannot fill.
    std::vector<LabHost> neighbours = hosts_of(spec);
    if (rail == 0) neighbours.push_back(login_node);
    for (const LabHost& other : neighbours) {
      script += fmt::format("neighbour add {} lladdr {} dev {} nud permanent\n", other.ipv4(rail),
                            other.mac(rail), interface);
    }
  }
  return script;
}

std::string rate_cap_script(const LabSpec& spec, const LabHost& host, int rail,
                            const std::string& device) {
  auto slow = spec.slow_hosts.find(host.name() + "/" + interface_name(rail));
  if (slow == spec.slow_hosts.end()) slow = spec.slow_hosts.find(host.name());
  const std::optional<Bandwidth> rate =
      slow == spec.slow_hosts.end() ? spec.host_rate : std::optional(slow->second);
  if (!rate) return "";
  // The bucket must hold a whole offloaded frame, and outlast a late timer.
  const double burst_bytes = std::clamp(rate->bytes_per_s() * 1e-3, 131072.0, 16e6);
  const double queue_bytes = burst_bytes + std::min(rate->bytes_per_s() * 0.05, 64e6);
  return fmt::format("qdisc add dev {} root tbf rate {:.0f}bit burst {:.0f} limit {:.0f}\n", device,
                     rate->bits_per_s, burst_bytes, queue_bytes);
}

os::Descriptor open_network_of(const std::string& process) {
  return os::Descriptor{::open(("/proc/" + process + "/ns/net").c_str(), O_RDONLY | O_CLOEXEC)};
}

void enter_network(const os::Descriptor& network) {
  if (::setns(network.get(), CLONE_NEWNET) != 0) {
    throw os::system_error("enter a host's network", namespace_advice());
  }
}

}  // namespace

void wire_network(const LabSpec& spec, const std::vector<RunningHost>& hosts) {
  run_batch("ip", cabling_script(spec, hosts));
  run_batch("ip", address_script(login_node, spec, 1));
  const os::Descriptor own_network = open_network_of("self");
  std::string inbound_caps;
  for (const auto& [host, id] : hosts) {
    enter_network(open_network_of(std::to_string(id)));
    run_batch("ip", address_script(host, spec, spec.rails));
    std::string outbound_caps;
    for (int rail = 0; rail < spec.rails; ++rail) {
      outbound_caps += rate_cap_script(spec, host, rail, interface_name(rail));
      inbound_caps += rate_cap_script(spec, host, rail, host.port(rail));
    }
    run_batch("tc", outbound_caps);
  }
  enter_network(own_network);
  run_batch("tc", inbound_caps);
}

}  // namespace shakedown::lab
