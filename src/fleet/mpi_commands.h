#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fleet/agent/protocol.h"
#include "os/process.h"
#include "records/placement.h"

// What is said to Open MPI, and how its answers read. A node is a host's place in the placement.
namespace shakedown::fleet {

// mpirun asks for a daemon on a node.
struct DaemonRequest {
  std::size_t node = 0;
  std::string shell_line;
};

class MpiCommands {
 public:
  // `facts` are those of the placement's hosts, which all have MPI.
  MpiCommands(Placement placement, std::vector<agent::HostFacts> facts);

  // For the first host.
  os::ProcessSpec mpirun(const std::vector<std::string>& worker_arguments,
                         const std::string& session_folder) const;
  // The node's ranks inherit its environment.
  os::ProcessSpec daemon(const DaemonRequest& request, const std::string& session_folder) const;

 private:
  os::ProcessSpec on_node(std::size_t node, const std::string& shell_line, Environment env,
                          const std::string& session_folder) const;

  Placement placement_;
  std::vector<agent::HostFacts> facts_;
  // By boot id.
  std::map<std::string, int> ranks_on_kernel_;
};

// These three read a line of mpirun's output.
std::optional<DaemonRequest> parse_daemon_request(std::string_view line);
// The rank whose end made mpirun give up.
std::optional<std::size_t> rank_blamed_in(std::string_view line);
// mpirun knows the nodes by aliases.
std::string with_host_names(std::string_view line, const Hosts& hosts);

}  // namespace shakedown::fleet
