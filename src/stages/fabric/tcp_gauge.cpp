#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "stage/context.h"
#include "stages/fabric/gauge.h"
#include "stages/net/run.h"

namespace shakedown::fabric {
namespace {

// From one host to the next, over all the rails of its load.
struct Hop {
  std::size_t load = 0;
  Host from;
  Host to;
  net::StreamRate carried{.bits_per_s = 0};
};
using Hops = std::vector<Hop>;

Reading reading_of_hops(const Hops& hops) {
  const Hop& slowest =
      *std::ranges::min_element(hops, {}, [](const Hop& hop) { return hop.carried.bits_per_s; });
  Reading reading{.bits_per_s = slowest.carried.bits_per_s, .rtt_us = slowest.carried.rtt_us};
  if (!reading.bits_per_s) {
    reading.text = slowest.carried.failure;
    // A host whose every hop failed stands out, unless others' did too.
    std::vector<std::string> ends;
    for (const Hop& hop : hops) {
      if (!hop.carried.bits_per_s) ends.insert(ends.end(), {hop.from.name, hop.to.name});
    }
    reading.failed_at = most_named(ends);
    return reading;
  }
  std::vector<std::string> parts;
  for (const Hop& hop : hops) {
    reading.rtt_us = std::min(reading.rtt_us, hop.carried.rtt_us);
    if (hops.size() > 2 && &hop != &slowest) continue;
    parts.push_back(fmt::format("{} from {} to {}",
                                format_bandwidth({hop.carried.bits_per_s.value_or(0)}),
                                hop.from.name, hop.to.name));
  }
  reading.text = (hops.size() > 2 ? "TCP, at the slowest hop: " : "TCP: ") + join(parts, ", ");
  return reading;
}

Reading reading_of_fan(const Host& hub, const Hops& hops) {
  double sent = 0;
  double received = 0;
  for (const Hop& hop : hops) {
    (hop.from == hub ? sent : received) += hop.carried.bits_per_s.value_or(0);
  }
  return {std::min(sent, received),
          fmt::format("TCP, with the others at once: {} from {}, {} to it",
                      format_bandwidth({sent}), hub.name, format_bandwidth({received}))};
}

class TcpGauge final : public Gauge {
 public:
  TcpGauge(fleet::Fleet& fleet, std::vector<Rail> own_rails, int streams)
      : fleet_(fleet), streams_(streams) {
    rails = std::move(own_rails);
  }

  Pending start(const std::vector<Load>& loads, Seconds duration) override {
    Hops first;
    for (std::size_t i = 0; i < loads.size(); ++i) {
      const Hosts& hosts = loads[i].hosts;
      const bool is_ring = loads[i].shape == Load::Shape::ring;
      for (std::size_t to = 1; to < hosts.size(); ++to)
        first.push_back({i, hosts[is_ring ? to - 1 : 0], hosts[to]});
      if (is_ring) first.push_back({i, hosts.back(), hosts.front()});
    }
    return [this, loads, duration, under_way = start_hops(loads, first, duration)] {
      std::vector<Hops> by_load(loads.size());
      // Acknowledgements would queue behind the other direction's data, so it goes afterwards.
      Hops turned;
      for (const Hop& hop : under_way()) {
        by_load[hop.load].push_back(hop);
        if (loads[hop.load].shape == Load::Shape::ring || !hop.carried.bits_per_s) continue;
        turned.push_back({hop.load, hop.to, hop.from});
      }
      for (const Hop& hop : start_hops(loads, turned, duration)()) by_load[hop.load].push_back(hop);
      std::vector<Reading> readings;
      for (const Load& load : loads) {
        const Hops& own = by_load[readings.size()];
        readings.push_back(load.shape == Load::Shape::fan ? reading_of_fan(load.hosts[0], own)
                                                          : reading_of_hops(own));
      }
      return readings;
    };
  }

  std::string command_for(const Load& load) const override {
    const Host& from = load.hosts.at(0);
    const Host& to = load.hosts.at(1);
    std::vector<std::string> clients;
    for (const net::HostPair& pair : pairs_of(load, from, to)) {
      const std::string client = "iperf3 -c " + shell_quote(fleet_.addressed(pair.to).reach_at());
      clients.push_back(fmt::format("{0} -P {1}; {0} -P {1} -R", client, streams_));
    }
    return fmt::format("ssh {} iperf3 -s -D; ssh {} {}", shell_quote(to.name),
                       shell_quote(from.name), shell_quote(join(clients, "; ")));
  }

 private:
  std::vector<net::HostPair> pairs_of(const Load& load, const Host& from, const Host& to) const {
    std::vector<net::HostPair> pairs;
    for (std::size_t i = 0; i < rails.size(); ++i) {
      const auto& ends = rails[i].ends;
      if (load.rail.value_or(i) != i || !ends.contains(from.name) || !ends.contains(to.name)) {
        continue;
      }
      net::HostPair& pair = pairs.emplace_back(net::HostPair{from, to});
      if (const std::optional<std::string>& address = ends.at(to.name).address) {
        pair.to.address = address;
        pair.interface = ends.at(from.name).adapter;
      }
    }
    return pairs;
  }

  std::function<Hops()> start_hops(const std::vector<Load>& loads, Hops hops, Seconds duration) {
    std::vector<net::HostPair> pairs;
    std::vector<std::size_t> hop_of_pair;
    for (std::size_t i = 0; i < hops.size(); ++i) {
      std::ranges::move(pairs_of(loads[hops[i].load], hops[i].from, hops[i].to),
                        std::back_inserter(pairs));
      hop_of_pair.resize(pairs.size(), i);
    }
    const auto under_way = net::start_streams(fleet_, pairs, {duration, streams_});
    return [under_way, hop_of_pair, hops]() mutable {
      const std::vector<net::StreamRate> rates = under_way();
      for (std::size_t i = 0; i < rates.size(); ++i) {
        net::StreamRate& sum = hops[hop_of_pair[i]].carried;
        if (!sum.bits_per_s) continue;
        const double so_far = *sum.bits_per_s;
        sum = rates[i];
        if (sum.bits_per_s) *sum.bits_per_s += so_far;
      }
      return hops;
    };
  }

  fleet::Fleet& fleet_;
  int streams_;
};

}  // namespace

std::unique_ptr<Gauge> make_tcp_gauge(fleet::Fleet& fleet, std::vector<Rail> rails,
                                      std::optional<Bandwidth> line_rate) {
  // Clouds cap each connection, so twice as many are made as the rate needs.
  const double needed =
      line_rate.value_or(Bandwidth{}).bits_per_s / stage::assumed_stream_rate.bits_per_s;
  const auto streams = static_cast<int>(std::clamp(std::ceil(2 * needed), 4.0, 64.0));
  return std::make_unique<TcpGauge>(fleet, std::move(rails), streams);
}

}  // namespace shakedown::fabric
