#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"
#include "os/files.h"

namespace shakedown::fabric {

using Counters = std::map<std::string, std::uint64_t>;

// A network interface, or a port of an RDMA adapter.
struct Port {
  // "eth1", "mlx5_2", or "mlx5_2:2" for an adapter's second port.
  std::string name;
  // Its folder under /sys.
  std::string folder;
  bool is_rdma = false;
  bool is_up = false;
  // In the kernel's words.
  std::string state;
  // Of an RDMA port.
  std::optional<Bandwidth> rate;
  std::string guid;
  // Of an interface. Empty if it has none.
  std::string address;
  std::string subnet;
  // The other hosts' names lead through it.
  bool is_main = false;
  // By file under `folder`: how often the link went down, and its errors. `earlier` is what the
  // same agent read the time before, so that nothing between two surveys is missed.
  Counters downs;
  Counters errors;
  Counters earlier;
};
SHAKEDOWN_FIELDS(Port, name, folder, is_rdma, is_up, state, rate, guid, address, subnet, is_main,
                 downs, errors, earlier)

using Ports = std::vector<Port>;

// `folder` is /sys/class/infiniband.
Ports read_rdma_ports(const os::Path& folder);

// Takes {"peer": another host's name or address}, and gives Ports.
Json survey_ports(const Json& arguments);

}  // namespace shakedown::fabric
