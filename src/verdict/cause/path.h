#pragma once

#include <optional>
#include <string>

#include "records/evidence.h"
#include "verdict/cause/suspects.h"

// What the probes show of the network that one side's ranks use, and what it costs each step
// by the planners' model.
namespace shakedown::verdict::cause {

struct PacketLoss {
  double lost = 0;
  double sent = 0;

  double share() const { return sent > 0 ? lost / sent : 0; }
};

// The worst of the side's zone pairs in each respect, or its one zone's own network.
struct Path {
  // "between zones a and b", or "in zone a".
  std::string place;
  int zones = 1;
  double least_rtt_s = 0;
  double median_rtt_s = 0;
  // The mean above the least, of the background probe while the job ran.
  std::optional<double> excess_in_job_s;
  // The p95 inside the side's zones: how late busy hosts make a round trip by themselves.
  double host_noise_s = 0;
  // Of the best pair alone, so that neither a slow host nor a busy moment passes for the link.
  std::optional<double> bytes_per_s;
  std::optional<double> total_bytes_per_s;
  // Retransmissions of a paced stream, and background probes that were never answered.
  std::optional<PacketLoss> paced;
  std::optional<PacketLoss> in_job;
};

std::optional<Path> path_of(const Evidence& evidence, const Placement& side);

// Inside the zone that has the slowest hosts among the side's.
std::optional<double> slowest_zone_bytes_per_s(const Evidence& evidence, const Placement& side);

struct LinkCost {
  // With each zone's hosts side by side in the rank order.
  double latency_s = 0;
  double jitter_s = 0;
  double wire_s = 0;
  // How often a ring in rank order changes zone, and what that adds to the three above.
  int zone_changes = 0;
  double order_s = 0;
  // What the longer round trips during the job would add, whoever filled the queue.
  double queueing_s = 0;
  // The round trip's usual excess over its least.
  double excess_s = 0;
  // The share of the link's rate that the job takes.
  double load = 0;
};

LinkCost link_cost(const Case& given, const Placement& side, const Path& path);

}  // namespace shakedown::verdict::cause
