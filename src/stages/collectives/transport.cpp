#include "stages/collectives/transport.h"

#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "fleet/all_hosts.h"
#include "formats/nccl/transport.h"

namespace shakedown::collectives {
namespace {

bool has_rdma_device(fleet::Fleet& fleet, const Host& host) {
  try {
    return fleet.call(host.name, "fabric_devices", Json::object()).value("rdma", false);
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::optional<TransportDoubt> doubt_about_transport(fleet::Fleet& fleet, const Placement& placement,
                                                    const std::string& library,
                                                    const std::string& transport) {
  const bool is_mpi = library == "MPI";
  // Emulated hosts have nothing but TCP between them.
  if (is_mpi && fleet::share_a_machine(fleet, placement.hosts)) return std::nullopt;
  if (!contains(transport, "tcp") && !contains(transport, transport::socket)) {
    if (!contains(transport, transport::unknown)) return std::nullopt;
    return TransportDoubt{"it is not known which network " + library + " used between hosts"};
  }
  if (transport == transport::tcpx || formats::declares_tcp(placement.env)) return std::nullopt;
  const bool missed_fabric = has_rdma_device(fleet, placement.hosts.front());
  return TransportDoubt{
      library + " used TCP between hosts, so these figures say nothing of " +
          (missed_fabric ? "their RDMA fabric; " : "any faster fabric; if they have one, ") +
          (is_mpi ? "use the Open MPI of the fabric's vendor" : "run `shakedown preflight`"),
      missed_fabric};
}

}  // namespace shakedown::collectives
