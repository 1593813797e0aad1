#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/distribution.h"
#include "records/slow_hosts.h"

namespace shakedown {

// What a probe's own TCP connections sent. Unknown over MPI.
struct Retransmissions {
  // With data, repeats included.
  std::uint64_t segments = 0;
  std::uint64_t retransmitted = 0;
  // Of those, the ones that the receiver already had: they were late, not lost.
  std::uint64_t spurious = 0;
};
SHAKEDOWN_FIELDS(Retransmissions, segments, retransmitted, spurious)

// What stands behind a distribution of round trips.
struct RoundTripDetail {
  Estimate median_us;
  std::optional<Estimate> p95_us;
  std::optional<Estimate> p99_us;
  // From each send to the read of its echo, with nothing taken out or added: as other tools count.
  Distribution as_timed_us;
  // Between the times at which messages were due. Unknown for a pool of pairs.
  std::optional<double> pace_us;
  std::optional<Retransmissions> retransmissions;
};
SHAKEDOWN_FIELDS(RoundTripDetail, median_us, p95_us, p99_us, as_timed_us, pace_us, retransmissions)

// One run of streams, as its receiver counted them.
struct Throughput {
  // The mean over the run.
  Estimate bits_per_s;
  double duration_s = 0;
  // Of the run's slices, each `slice_s` long.
  Distribution over_time_bits_per_s;
  std::optional<double> p5_bits_per_s;
  double slice_s = 0;
  // The run in up to 60 equal parts, in order.
  std::vector<double> series_bits_per_s;
  std::optional<Retransmissions> retransmissions;
  // What the sender held itself to. Without it, it sent all that it could.
  std::optional<double> offered_bits_per_s;
};
SHAKEDOWN_FIELDS(Throughput, bits_per_s, duration_s, over_time_bits_per_s, p5_bits_per_s, slice_s,
                 series_bits_per_s, retransmissions, offered_bits_per_s)

struct LargeRoundTrips {
  // Each way.
  std::uint64_t size_bytes = 0;
  Distribution rtt_us;
  RoundTripDetail rtt_detail;
};
SHAKEDOWN_FIELDS(LargeRoundTrips, size_bytes, rtt_us, rtt_detail)

// How the host pairs of a zone pair differ. Each direction is one sample.
struct PairSpread {
  std::optional<Distribution> median_rtt_us;
  std::optional<Distribution> throughput_bits_per_s;
  std::optional<Distribution> shared_bits_per_s;
  // The sum over the senders, in the rounds that had the most of them: what the uplink carried.
  std::optional<double> shared_total_bits_per_s;
  std::optional<int> shared_senders;
  // The directions whose single round trips are behind the zone pair's percentiles.
  int pooled = 0;
};
SHAKEDOWN_FIELDS(PairSpread, median_rtt_us, throughput_bits_per_s, shared_bits_per_s,
                 shared_total_bits_per_s, shared_senders, pooled)

// One direction between two hosts, or two zones. What was not measured is unknown. A zone pair
// pools its pairs' round trips and takes the median of their rates; each Throughput in it is that
// of its first pair.
struct Link {
  std::string from;
  std::string to;
  // Small messages on an idle network.
  std::optional<Distribution> rtt_us;
  // Small messages while every host sends.
  std::optional<Distribution> loaded_rtt_us;
  // The pair alone.
  std::optional<double> throughput_bits_per_s;
  // The pair's part while every host sends.
  std::optional<double> shared_bits_per_s;
  std::optional<RoundTripDetail> rtt_detail;
  std::optional<RoundTripDetail> loaded_rtt_detail;
  std::optional<Throughput> alone;
  std::optional<Throughput> shared;
  // The rest is measured on one pair of each zone pair. This is both directions at once.
  std::optional<Throughput> duplex;
  // Small packets at no more than a quarter of the rate alone, so that no queue overflows.
  std::optional<Throughput> paced;
  // Both directions at once, for long enough to use up burst credits.
  std::optional<Throughput> sustained;
  std::vector<LargeRoundTrips> large;
  // Of a zone pair.
  std::optional<PairSpread> spread;
};
SHAKEDOWN_FIELDS(Link, from, to, rtt_us, loaded_rtt_us, throughput_bits_per_s, shared_bits_per_s,
                 rtt_detail, loaded_rtt_detail, alone, shared, duplex, paced, sustained, large,
                 spread)

// How much of the allocation was measured. Pairs are counted once for each direction.
struct NetCoverage {
  int all_rounds = 0;
  std::uint64_t all_pairs = 0;
  std::uint64_t measured_pairs = 0;
  // Those whose throughput was measured alone.
  std::uint64_t pairs_alone = 0;
  double budget_s = 0;
};
SHAKEDOWN_FIELDS(NetCoverage, all_rounds, all_pairs, measured_pairs, pairs_alone, budget_s)

struct NetResult {
  // Of disjoint pairs, each measured in both directions.
  int rounds = 0;
  // All that were measured; of very many, the first and the worst.
  std::vector<Link> pairs;
  // An entry from a zone to itself is the control.
  std::vector<Link> zone_pairs;
  std::vector<std::string> warnings;
  // In no pair, so nothing is known of them.
  std::vector<std::string> unmeasured_hosts;
  // Connections behind each throughput and load.
  std::optional<int> streams;
  // Unknown where nobody looked.
  std::optional<std::vector<std::string>> slow_hosts;
  std::optional<SlowHostSearch> slow_host_search;
  std::optional<NetCoverage> coverage;
  // "tcp" or "mpi".
  std::string transport = "tcp";
  // What MPI itself used, such as "efa" or "tcp".
  std::optional<std::string> mpi_transport;
  std::optional<std::string> interface;
  std::optional<int> ip_version;
};
SHAKEDOWN_FIELDS(NetResult, rounds, pairs, zone_pairs, warnings, unmeasured_hosts, streams,
                 slow_hosts, slow_host_search, coverage, transport, mpi_transport, interface,
                 ip_version)

}  // namespace shakedown
