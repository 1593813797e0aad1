#pragma once

#include <optional>
#include <string>

#include "fleet/fleet.h"
#include "records/placement.h"

namespace shakedown::collectives {

struct TransportDoubt {
  std::string warning;
  // The hosts have RDMA devices, and TCP was used.
  bool missed_fabric = false;
};

// Why figures that `library` took over `transport` must not pass for the fabric's, if so.
std::optional<TransportDoubt> doubt_about_transport(fleet::Fleet& fleet, const Placement& placement,
                                                    const std::string& library,
                                                    const std::string& transport);

}  // namespace shakedown::collectives
