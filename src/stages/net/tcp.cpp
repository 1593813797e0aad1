#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/json.h"
#include "os/random_token.h"
#include "stages/net/host/probe.h"
#include "stages/net/run.h"

namespace shakedown::net {
namespace {

// Orders go out one after another, so the last of many probes starts a little late.
constexpr Seconds start_delay_for_each_probe{100e-6};

struct TcpProbe {
  std::string from;
  std::string to;
  Probe order;
  std::optional<std::string> senders_interface;
  fleet::RequestId at_sender = 0;
  fleet::RequestId at_receiver = 0;
  double handshake_s = 0;
  ProbeOutcome outcome;
  std::optional<Error> failure;
};

TcpProbe tcp_probe_between(const fleet::Fleet& fleet, const Host& from, const Host& to,
                           const ProbeSpec& spec, const ProbeRoute& route) {
  return {.from = from.name,
          .to = to.name,
          .order = {.token = os::random_token(32),
                    .spec = spec,
                    .host = fleet.addressed(to).reach_at(),
                    .listens_at_host_only = to.address.has_value(),
                    .interface = route.interface,
                    .ip_version = route.ip_version}};
}

// Takes all probes through each step together. Connections are made first, on a quiet network,
// so that all traffic starts at one moment. It has begun once the batch is made.
class TcpBatch {
 public:
  // With `stops_at_failure`, the first failure is thrown; otherwise each is left in its probe.
  TcpBatch(fleet::Fleet& fleet, std::vector<TcpProbe> probes, bool stops_at_failure)
      : fleet_(fleet), probes_(std::move(probes)), stops_at_failure_(stops_at_failure) {
    if (probes_.empty()) return;
    const ProbeSpec spec = probes_.front().order.spec;
    listen();
    const Seconds round_trip = connect();
    Seconds warm_up = spec.streams > 0 ? stream_warm_up(round_trip) : least_warm_up(spec);
    Seconds overlap{0};
    if (spec.streams > 0 && probes_.size() > 1) {
      const Seconds delay = start_delay_for_each_probe * static_cast<double>(probes_.size());
      warm_up += delay;
      overlap = overlap_of_streams + delay;
    }
    for_each([&](TcpProbe& probe) {
      probe.order.warm_up_s = warm_up.count();
      probe.order.overlap_s = overlap.count();
      ask_both(probe, "probe_send", "probe_receive");
    });
    // Two large messages may be under way for longer than all the rest: 1 Mbit/s is allowed for.
    const Seconds crawl = Bytes{4 * spec.message_bytes} / Bandwidth{1e6};
    longest_ =
        warm_up + Seconds{std::max(spec.duration_s, spec.longest_s)} + crawl + 3 * probe_patience;
  }

  // `done` gets each probe that succeeded.
  const std::vector<TcpProbe>& finish(const std::function<void(TcpProbe&)>& done) {
    const os::Deadline deadline(longest_);
    for_each([&](TcpProbe& probe) {
      collect(probe, deadline);
      done(probe);
    });
    return probes_;
  }

 private:
  void for_each(const std::function<void(TcpProbe&)>& work) {
    for (TcpProbe& probe : probes_) {
      if (probe.failure) continue;
      try {
        work(probe);
      } catch (const Error& error) {
        const std::string cause =
            fmt::format("cannot measure {} from {} to {}: {}", title_of(probe.order.spec),
                        probe.from, probe.to, error.what());
        if (stops_at_failure_) throw could_not_run(cause, error.next_step);
        probe.failure = could_not_run(cause, error.next_step);
      }
    }
  }

  void ask_both(TcpProbe& probe, const char* sender_task, const char* receiver_task) {
    probe.at_receiver = fleet_.ask(probe.to, receiver_task, probe.order);
    probe.at_sender = fleet_.ask(probe.from, sender_task, probe.order);
  }

  // A sender fails too when its receiver is lost, and then the loss is the news.
  Json await_sender(const TcpProbe& probe, const os::Deadline& deadline) {
    try {
      return fleet_.await(probe.at_sender, deadline);
    } catch (const Error&) {
      try {
        fleet_.await(probe.at_receiver, os::Deadline(Seconds{1}));
      } catch (const Error&) {
        if (fleet_.is_lost(probe.to)) throw;
      }
      throw;
    }
  }

  void listen() {
    for_each([&](TcpProbe& probe) {
      probe.at_receiver = fleet_.ask(probe.to, "probe_listen", probe.order);
    });
    const os::Deadline deadline(3 * probe_patience);
    for_each([&](TcpProbe& probe) {
      fleet_.await(probe.at_receiver, deadline).get_to(probe.order);
      if (probe.senders_interface) probe.order.interface = probe.senders_interface;
    });
  }

  // Gives the longest round trip.
  Seconds connect() {
    for_each([&](TcpProbe& probe) { ask_both(probe, "probe_connect", "probe_accept"); });
    const os::Deadline deadline(6 * probe_patience);
    double longest_s = 0;
    for_each([&](TcpProbe& probe) {
      await_sender(probe, deadline).at("round_trip_s").get_to(probe.handshake_s);
      longest_s = std::max(longest_s, probe.handshake_s);
      fleet_.await(probe.at_receiver, deadline);
    });
    return Seconds{longest_s};
  }

  void collect(TcpProbe& probe, const os::Deadline& deadline) {
    const Json sent = await_sender(probe, deadline);
    sent.at("outcome").get_to(probe.outcome);
    std::optional<Throughput>& throughput = probe.outcome.throughput;
    fleet_.await(probe.at_receiver, deadline).get_to(throughput);
    if (!throughput) return;
    sent.at("streams").get_to(throughput->retransmissions);
    throughput->offered_bits_per_s = probe.order.spec.offered_bits_per_s;
  }

  fleet::Fleet& fleet_;
  std::vector<TcpProbe> probes_;
  bool stops_at_failure_;
  Seconds longest_{0};
};

class TcpProber final : public Prober {
 public:
  TcpProber(fleet::Fleet& fleet, const Hosts& hosts, ProbeRoute route)
      : fleet_(fleet), hosts_(hosts), route_(std::move(route)) {}

  void run(const NetSteps& steps, const Take& take) override {
    for (const NetStep& step : steps) {
      std::vector<TcpProbe> probes;
      for (const Direction& direction : step.batch.directions) {
        probes.push_back(tcp_probe_between(fleet_, hosts_[direction.from], hosts_[direction.to],
                                           step.batch.spec, route_));
        probes.back().order.wants_samples = direction.wants_samples;
      }
      auto direction = step.batch.directions.begin();
      TcpBatch(fleet_, std::move(probes), true).finish([&](TcpProbe& probe) {
        take(step, *direction++, std::exchange(probe.outcome, {}));
      });
    }
  }

 private:
  fleet::Fleet& fleet_;
  const Hosts& hosts_;
  ProbeRoute route_;
};

}  // namespace

std::unique_ptr<Prober> make_tcp_prober(fleet::Fleet& fleet, const Hosts& hosts,
                                        const ProbeRoute& route) {
  return std::make_unique<TcpProber>(fleet, hosts, route);
}

PendingRates start_streams(fleet::Fleet& fleet, const std::vector<HostPair>& pairs,
                           const StreamOptions& options) {
  const ProbeSpec spec{.streams = options.streams, .duration_s = options.duration.count()};
  std::vector<TcpProbe> probes;
  for (const HostPair& pair : pairs) {
    probes.push_back(tcp_probe_between(fleet, pair.from, pair.to, spec, options.route));
    probes.back().senders_interface = pair.interface;
  }
  return [batch = TcpBatch(fleet, std::move(probes), false)]() mutable {
    std::vector<StreamRate> rates;
    for (const TcpProbe& probe : batch.finish([](TcpProbe&) {})) {
      StreamRate& rate = rates.emplace_back();
      if (probe.handshake_s > 0) rate.rtt_us = probe.handshake_s * 1e6;
      if (probe.failure) rate.failure = probe.failure->what();
      if (const auto& found = probe.outcome.throughput) rate.bits_per_s = found->bits_per_s.value;
    }
    return rates;
  };
}

}  // namespace shakedown::net
