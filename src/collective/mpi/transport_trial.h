#pragma once

#include <optional>
#include <string>

namespace shakedown::collective {

// What carries MPI's data between hosts: "tcp", "efa", "infiniband", "cxi" or "unknown", or
// several joined by " and ". Nothing on one host. All ranks call it together.
std::optional<std::string> try_mpi_transport();

}  // namespace shakedown::collective
