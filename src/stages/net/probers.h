#pragma once

#include <memory>

#include "fleet/fleet.h"
#include "stages/net/run.h"

// The fleet and the hosts must outlive these.
namespace shakedown::net {

std::unique_ptr<Prober> make_tcp_prober(fleet::Fleet& fleet, const Hosts& hosts,
                                        const ProbeRoute& route);
// One rank on each host.
std::unique_ptr<Prober> make_mpi_prober(fleet::Fleet& fleet, const Hosts& hosts,
                                        const ProbeRoute& route);

}  // namespace shakedown::net
