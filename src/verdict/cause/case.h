#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/network.h"
#include "verdict/cause/cause.h"

// What the job's runs and the layers below them show of each side, and the suspects that follow.
namespace shakedown::verdict::cause {

// Of one side. Each is the median over its runs.
struct StepShape {
  // By the clock, so with the pauses between steps.
  double mean_s = 0;
  // Between steps, such as for checkpoints, for each step.
  double pause_s = 0;
  // The tenth percentile: a step that nothing held up.
  double fast_s = 0;
  double p95_s = 0;
};

// TCP payload of one side's runs.
struct StepTraffic {
  // A step's, in the busiest direction between two zones.
  double crossing_bytes = 0;
  // Of all that the ranks sent each other.
  double crossing_share = 0;
  // Of the bytes between zones, or of all where none cross.
  double retransmitted_share = 0;
  double retransmitted_bytes = 0;
  // A step's, between the ranks and between them and storage.
  double job_bytes = 0;
  double storage_bytes = 0;
};

struct StepCall {
  models::Transfer transfer;
  double count = 1;
};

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
  // Inside the zone that has the slowest hosts.
  std::optional<double> slowest_zone_bytes_per_s;
  // Retransmissions of a paced stream, and background probes that were never answered.
  PacketLoss paced;
  PacketLoss in_job;
};

// What a path costs each step, by the planners' model.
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

// All empty for a baseline that does not exist.
struct Side {
  Placement placement;
  // Both are unknown before the job has run.
  std::optional<StepShape> steps;
  std::optional<StepTraffic> traffic;
  const StorageResult* storage = nullptr;
  // Whether the next two are known.
  bool is_probed = false;
  Path path;
  LinkCost cost;
};

// What every suspect is weighed against.
struct Case {
  const Evidence& evidence;
  // Of a step. Only those of all ranks: nothing says where a smaller group's members lie.
  std::vector<StepCall> calls;
  // One all-reduce of the bytes that the job was seen to send stands for calls that nobody saw.
  bool calls_are_assumed = false;
  Side baseline;
  Side candidate;
  bool at_p95 = false;
  // The recipe keeps storage traffic on beside the job.
  bool storage_runs = false;

  // The step's calls by a sweep, if it has all of their collectives. Between the sizes swept a time
  // is interpolated, and beyond them it grows with the size.
  std::optional<double> swept_s(const CollectiveSweep* sweep,
                                double Distribution::*figure = &Distribution::median) const;
  std::optional<double> swept_s(const std::string& placement,
                                double Distribution::*figure = &Distribution::median) const;
  // How much longer than their fastest the candidate's steps take, less the baseline's.
  std::optional<double> stalled_s() const;
};

Case case_of(const Evidence& evidence, bool at_p95 = false);
// Fills in the side's path and cost, where it was probed.
void add_link(const Case& given, Side& side);

struct LostTime {
  double step_s = 0;
  // The loss lies in the slowest steps, and it is their threshold that fails.
  bool at_p95 = false;
};

// Against the baseline, or else the target. Empty unless the medians miss the policy.
std::optional<LostTime> lost_time(const Evidence& evidence, const Verdict& verdict);

using Suspects = std::vector<Suspect>;

// Latency, jitter, bandwidth, loss and the rank order.
void add_link_suspects(const Case& given, Suspects& suspects);
void add_host_suspects(const Case& given, Suspects& suspects);
// Storage, the transport and the monitors' counters. Last, since those also bear out the others.
void add_other_suspects(const Case& given, Suspects& suspects);

inline std::string time_text(double time_s) { return format_duration(Seconds{time_s}); }
inline std::string rate_text(double bytes_per_s) { return format_bandwidth({bytes_per_s * 8}); }

}  // namespace shakedown::verdict::cause
