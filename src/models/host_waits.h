#pragma once

#include <vector>

namespace shakedown::models {

// Faults that take a host, or a whole UltraServer, out of use.
struct HostLosses {
  // Of the whole job, while it runs.
  double per_s = 0;
  double repair_s = 0;
};

// How long a job that must run for `running_s` stands still because no spare is left: one figure
// for each of many simulated jobs, drawn alike every time.
std::vector<double> waits_for_hosts_s(const HostLosses& losses, int spares, double running_s);

// The fewest with which that share of the jobs never waits.
int spares_against_waits(const HostLosses& losses, double running_s, double share);

}  // namespace shakedown::models
