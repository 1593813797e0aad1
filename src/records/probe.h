#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/rate_meter.h"
#include "core/round_trip_log.h"
#include "records/net.h"

// A probe is one measurement from one host to another, over TCP or over MPI.
namespace shakedown {

constexpr std::uint64_t small_message_bytes = 8;
// Streams go on for this long after their window, so that none of those that run at once has the
// link to itself at its end.
constexpr Seconds overlap_of_streams{0.1};
constexpr Seconds shortest_stream_warm_up{0.25};
constexpr Seconds longest_stream_warm_up{5};

struct ProbeSpec {
  // Each sends all that it can, or else `offered_bits_per_s`.
  int streams = 0;
  std::optional<double> offered_bits_per_s;
  // Of round trips, which run beside any streams. 0 for none.
  std::uint64_t message_bytes = 0;
  // Without the warm-up.
  double duration_s = 0;
  // Round trips go on up to this long, where that gives enough of them for a p99.
  double longest_s = 0;
};
SHAKEDOWN_FIELDS(ProbeSpec, streams, offered_bits_per_s, message_bytes, duration_s, longest_s)

// By the hosts' places in their list.
struct Direction {
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  // The outcome is to bring its single round trips, for a pool.
  bool wants_samples = false;
};
// Short, since thousands go on one command line.
void to_json(Json& json, const Direction& direction);
void from_json(const Json& json, Direction& direction);

// Probes that run at once. A host sends in one at most, and receives in one at most.
struct ProbeBatch {
  ProbeSpec spec;
  std::vector<Direction> directions;
};
SHAKEDOWN_FIELDS(ProbeBatch, spec, directions)

struct RoundTripFigures {
  // The minimum and the median are the network's; the rest keep every delay.
  Distribution us;
  RoundTripDetail detail;
};
SHAKEDOWN_FIELDS(RoundTripFigures, us, detail)

struct ProbeOutcome {
  std::optional<RoundTripFigures> round_trips;
  std::optional<RoundTrips> samples;
  std::optional<Throughput> throughput;
};
SHAKEDOWN_FIELDS(ProbeOutcome, round_trips, samples, throughput)

// Slow start and the filling of buffers take a number of round trips, whatever their length.
Seconds stream_warm_up(Seconds round_trip);
// Without streams, or with them on a link whose round trip is short.
Seconds least_warm_up(const ProbeSpec& spec);

// With its warm-up.
Seconds least_time_of(const ProbeSpec& spec);
// "round trips under load".
std::string title_of(const ProbeSpec& spec);

// Needs a sample.
RoundTripFigures figures_of(const RoundTrips& round_trips);
// Of a meter whose window has closed.
Throughput throughput_of(const RateMeter& meter);
// Each value is multiplied by `scale`. Needs a sample.
Distribution distribution_in(const Histogram& histogram, double scale);

}  // namespace shakedown
