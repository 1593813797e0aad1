#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collective/spec.h"
#include "fleet/fleet.h"
#include "records/collective.h"
#include "records/placement.h"

namespace shakedown::collectives {

struct BackendChoice {
  Backend backend;
  // Nothing where the user chose.
  std::optional<std::string> reason;
};

// Settles "auto", on one backend for all the placements, since their times will be compared.
BackendChoice choose_backend(fleet::Fleet& fleet, const std::vector<Placement>& placements,
                             Backend asked);

// `stall_limit` is the longest wait for the next row. A dead or frozen rank ends the sweep with
// its `failure` set.
CollectiveSweep measure_collectives(fleet::Fleet& fleet, const Placement& placement,
                                    const collective::SweepSpec& spec, Seconds stall_limit);

Seconds expected_sweep_time(const collective::SweepSpec& spec);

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
