#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/distribution.h"
#include "core/fields.h"

namespace shakedown {

// One signal over time, across the hosts. records/signals.h lists the signals and their units.
struct SignalSeries {
  std::string signal;
  // Of a round-trip probe: "a to b".
  std::optional<std::string> path;
  // One entry for each bin, unknown where no host reported. A counter is a rate a second here.
  // `mean` is over the hosts; `worst_host` indexes the log's hosts, and is -1 where none stands
  // out.
  std::vector<std::optional<double>> mean;
  std::vector<std::optional<double>> worst;
  std::vector<int> worst_host;
  // Of a counter, over the whole log, for each of its hosts. Unknown for a host that lacks the
  // counter or did not report to the end.
  std::vector<std::optional<double>> host_totals;
};
SHAKEDOWN_FIELDS(SignalSeries, signal, path, mean, worst, worst_host, host_totals)

// The background probe between two zones, or inside one. In a run of the job, after the warm-up.
struct BackgroundRoundTrips {
  std::optional<std::string> from_zone;
  std::optional<std::string> to_zone;
  std::string from_host;
  std::string to_host;
  // Without the time that a busy host left a datagram unread. All unknown if none was answered.
  std::optional<Distribution> rtt_us;
  // The mean less the minimum.
  std::optional<double> mean_excess_us;
  std::optional<std::uint64_t> lost;
};
SHAKEDOWN_FIELDS(BackgroundRoundTrips, from_zone, to_zone, from_host, to_host, rtt_us,
                 mean_excess_us, lost)

// Of the sum of all GPUs' power. In a run of the job, after the warm-up.
struct PowerSwing {
  // Those that report power.
  int hosts = 0;
  double mean_w = 0;
  // The 5th and 95th percentiles, and their difference.
  double low_w = 0;
  double high_w = 0;
  double swing_w = 0;
  double steepest_w_per_s = 0;
  // Swings that are faster than this are averaged away.
  double interval_s = 0;
};
SHAKEDOWN_FIELDS(PowerSwing, hosts, mean_w, low_w, high_w, swing_w, steepest_w_per_s, interval_s)

// The host whose clock lay furthest from the pilot's, and how well the worst-known offset is known.
struct ClockCorrection {
  std::string host;
  double offset_s = 0;
  double uncertainty_s = 0;
};
SHAKEDOWN_FIELDS(ClockCorrection, host, offset_s, uncertainty_s)

// What the monitors saw during one stage, or one run of the job. Times are by the pilot's clock.
struct MonitorLog {
  std::string stage;
  // Of a run of the job.
  std::optional<std::string> placement;
  std::optional<int> repetition;
  double started_at_s = 0;
  double duration_s = 0;
  double bin_s = 0;
  std::vector<std::string> hosts;
  // Those that did not report to the end.
  std::vector<std::string> silent_hosts;
  std::vector<SignalSeries> series;
  std::vector<BackgroundRoundTrips> round_trips;
  std::optional<PowerSwing> power;
  std::optional<ClockCorrection> clocks;
  // Each leaves one sample of its host unknown, and out of the totals.
  std::uint64_t counter_resets = 0;
  // When each of the run's records ended, from the log's start. Empty where that is unknown.
  std::vector<double> step_ends_s;
  std::vector<std::string> warnings;

  // The hosts' totals of a counter, such as "sent_bytes", "tcp_segments" or "tcp_retransmits".
  std::vector<std::optional<double>> host_totals(const std::string& signal) const {
    for (const SignalSeries& one : series) {
      if (one.signal == signal) return one.host_totals;
    }
    return std::vector<std::optional<double>>(hosts.size());
  }
};
SHAKEDOWN_FIELDS(MonitorLog, stage, placement, repetition, started_at_s, duration_s, bin_s, hosts,
                 silent_hosts, series, round_trips, power, clocks, counter_resets, step_ends_s,
                 warnings)

}  // namespace shakedown
