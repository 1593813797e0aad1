#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/units.h"

// How a rank fits itself to the machine that it runs on, and learns which network it got.
namespace shakedown::collective {

// Before MPI starts: keeps its TCP traffic on the interface that has the hosts file's address.
void choose_tcp_interface();

// Before MPI starts: where ranks outnumber CPUs, makes a rank sleep while it waits.
void nap_if_crowded();

// Throws unless every rank on this machine can hold `copies` buffers of `size`.
void require_memory(Bytes size, std::uint64_t copies);

// What carries MPI's data between hosts: "tcp", "efa", "infiniband", "cxi" or "unknown", or
// several joined by " and ". Nothing on one host. All ranks call it together.
std::optional<std::string> try_mpi_transport();

}  // namespace shakedown::collective
