#include "stages/net/host/probe.h"

#include <future>
#include <map>
#include <mutex>

#include "core/json.h"
#include "os/own_addresses.h"
#include "os/socket.h"
#include "stages/net/host/traffic.h"

namespace shakedown::net {
namespace {

// The first byte after the token says what a connection is for.
constexpr char probe_stream_mark = 's';
constexpr char probe_round_trip_mark = 'r';

// Holds something from the task that makes it to the task that uses it.
template <typename Held>
class BetweenProbeSteps {
 public:
  void keep(const std::string& token, Held held) {
    const std::scoped_lock lock(mutex_);
    by_token_.insert_or_assign(token, std::move(held));
  }

  Held take(const std::string& token) {
    const std::scoped_lock lock(mutex_);
    auto entry = by_token_.extract(token);
    if (!entry) throw could_not_run("the probe was not set up", "run the measurement again");
    return std::move(entry.mapped());
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Held> by_token_;
};

struct ProbeConnections {
  Streams streams;
  std::optional<os::Connection> round_trips;
};

BetweenProbeSteps<os::Listener> waiting_listeners;
BetweenProbeSteps<ProbeConnections> waiting_receivers;
BetweenProbeSteps<ProbeConnections> waiting_senders;

ProbeConnections open_probe_connections(const ProbeSpec& spec,
                                        const std::function<os::Connection(char)>& open) {
  ProbeConnections connections;
  for (int i = 0; i < spec.streams; ++i) connections.streams.push_back(open(probe_stream_mark));
  if (spec.message_bytes > 0) connections.round_trips = open(probe_round_trip_mark);
  return connections;
}

std::optional<Retransmissions> retransmissions_of(std::span<const os::Connection> connections) {
  if (connections.empty()) return std::nullopt;
  Retransmissions sum;
  for (const os::Connection& connection : connections) {
    const std::optional<os::SentSegments> sent = connection.sent_segments();
    if (!sent) return std::nullopt;
    sum.segments += sent->all;
    sum.retransmitted += sent->retransmitted;
    sum.spurious += sent->needlessly;
  }
  return sum;
}

}  // namespace

Json probe_listen(const Json& arguments) {
  auto probe = arguments.get<Probe>();
  if (probe.interface || probe.ip_version) {
    probe.host = os::choose_own_address(probe.host, probe.interface, probe.ip_version);
    probe.listens_at_host_only = true;
  }
  os::Listener listener(probe.listens_at_host_only ? std::optional(probe.host) : std::nullopt,
                        probe.interface);
  probe.port = listener.port();
  waiting_listeners.keep(probe.token, std::move(listener));
  return probe;
}

// The receiver returns the mark once it has accepted the token.
Json probe_accept(const Json& arguments) {
  const auto probe = arguments.get<Probe>();
  os::Listener listener = waiting_listeners.take(probe.token);
  const auto accept = [&](char mark) {
    os::Connection connection = listener.accept(probe.token + mark, probe_patience);
    if (!connection.send_all({&mark, 1})) throw os::connection_ended_early();
    return connection;
  };
  waiting_receivers.keep(probe.token, open_probe_connections(probe.spec, accept));
  return nullptr;
}

Json probe_connect(const Json& arguments) {
  const auto probe = arguments.get<Probe>();
  Seconds quickest = probe_patience;
  const auto connect = [&](char mark) {
    os::Connection connection =
        os::connect_to(probe.host, probe.port, probe_patience, probe.interface);
    char answer = 0;
    if (!connection.send_all(probe.token + mark) || !connection.receive_all({&answer, 1}) ||
        answer != mark) {
      throw could_not_run(
          "what answered at " + probe.host + " did not take this run's token",
          "check that the name or address leads to that host, with no proxy between");
    }
    quickest = std::min(quickest, connection.round_trip());
    return connection;
  };
  waiting_senders.keep(probe.token, open_probe_connections(probe.spec, connect));
  return {{"round_trip_s", quickest.count()}};
}

Json probe_receive(const Json& arguments) {
  const auto probe = arguments.get<Probe>();
  const ProbeConnections connections = waiting_receivers.take(probe.token);
  auto echo = std::async(std::launch::async, [&] {
    if (connections.round_trips) {
      echo_round_trips(*connections.round_trips, probe.spec.message_bytes);
    }
  });
  RateMeter meter(os::steady_now(), Seconds{probe.warm_up_s}, Seconds{probe.spec.duration_s});
  try {
    drain_streams(connections.streams, [&](std::size_t bytes) {
      meter.count(bytes, os::steady_now());
      return meter.is_past(Seconds{probe.overlap_s}) &&
             echo.wait_for(std::chrono::seconds{0}) == std::future_status::ready;
    });
  } catch (const Error&) {
    if (connections.round_trips) connections.round_trips->abort();
    throw;
  }
  echo.get();
  return connections.streams.empty() ? Json() : Json(throughput_of(meter));
}

Json probe_send(const Json& arguments) {
  const auto probe = arguments.get<Probe>();
  const ProbeSpec& spec = probe.spec;
  const ProbeConnections connections = waiting_senders.take(probe.token);
  const os::Deadline deadline(Seconds{probe.warm_up_s + spec.duration_s} + 2 * probe_patience);
  auto load = std::async(std::launch::async, [&] {
    fill_streams(connections.streams, spec.offered_bits_per_s, deadline);
  });
  ProbeOutcome outcome;
  if (connections.round_trips) {
    const os::Connection& connection = *connections.round_trips;
    try {
      outcome = time_round_trips(connection, spec, Seconds{probe.warm_up_s}, probe.wants_samples);
    } catch (const Error&) {
      abort_streams(connections.streams);
      throw;
    }
    if (outcome.round_trips) {
      outcome.round_trips->detail.retransmissions = retransmissions_of({&connection, 1});
    }
    connection.abort();
  }
  load.get();
  return {{"outcome", outcome}, {"streams", retransmissions_of(connections.streams)}};
}

}  // namespace shakedown::net
