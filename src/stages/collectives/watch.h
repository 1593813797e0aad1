#pragma once

#include <functional>
#include <string>
#include <vector>

#include "collective/call.h"
#include "fleet/gang.h"
#include "records/collective.h"

namespace shakedown::collectives {

// What one launch of ranks is expected to say.
struct SweepCourse {
  // For messages: "MPI", "NCCL", "nccl-tests".
  std::string library;
  // All output passes through mpirun, on the first host.
  bool through_mpirun = false;
  std::vector<collective::Call> calls;
  // What is being measured before each of the reports on groups that follow the rows.
  std::vector<std::string> group_steps;
  // For a program that prints its rows in its own way. Gets every line that is not a worker's, and
  // brings the sweep up to date.
  std::function<void(const std::string&, CollectiveSweep&)> read_line;
};

// Starting the library is no part of the first row, so it has at least this long.
constexpr Seconds least_sweep_start_limit{30};

// Follows a running sweep, to its last row or to the reason why there will be no more.
CollectiveSweep watch_sweep(const fleet::Fleet& fleet, fleet::Gang& gang, const Hosts& hosts,
                            const SweepCourse& course, Seconds stall_limit);

}  // namespace shakedown::collectives
