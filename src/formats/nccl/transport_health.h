#pragma once

#include <vector>

#include "records/nccl_log.h"
#include "records/transport.h"

// What is wrong with a fabric that the hosts did use.
namespace shakedown::formats {

// Hosts with fewer devices than their type or their peers.
std::vector<TransportFault> missing_fabric_devices(const NcclLog& log);

// Transfers that the fabric gave up on. Both ends are named, where the log knows the other.
std::vector<TransportFault> completion_errors(const NcclLog& log);

}  // namespace shakedown::formats
