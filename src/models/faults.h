#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/worksheet.h"
#include "records/fault_trace.h"

namespace shakedown::models {

constexpr double day_s = 86400;
constexpr Seconds day{day_s};

struct FaultSummary {
  std::size_t faults = 0;
  std::size_t open_faults = 0;
  std::size_t hosts_seen = 0;
  std::size_t most_hosts_down = 0;
  double span_s = 0;
  // Of the faults that ended.
  std::optional<double> median_repair_s;
  std::optional<double> mean_repair_s;
  std::map<std::string, std::size_t> faults_by_level;
};

FaultSummary summarise_faults(const FaultTrace& trace);

// The mean time between a job's interruptions. Each bound is one-sided, at 95%.
struct Mtbf {
  Seconds value{0};
  std::optional<Range> range_s;
};

// From at least one interruption in `observed`.
Mtbf mtbf_of_count(double interruptions, Seconds observed);
// For a job on `hosts` drawn at random from the trace's fleet. Faults that start together stop a
// job once, and bursts widen the interval.
Mtbf mtbf_of_trace(const FaultTrace& trace, int fleet_hosts, int hosts);

// That more than `hosts` are down at once, where each fails by itself and `mean` are down.
double chance_of_more_down(int hosts, double mean);

// Element k is the share of the trace's time in which exactly k of a job's hosts were down.
using DownShares = std::vector<double>;

// One for each of many such jobs, drawn alike every time. A job larger than the fleet is taken as
// copies of it whose bursts coincide.
std::vector<DownShares> hosts_down_in_draws(const FaultTrace& trace, int fleet_hosts, int hosts);

}  // namespace shakedown::models
