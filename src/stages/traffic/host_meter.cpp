
#include <poll.h>

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "core/json.h"
#include "core/text.h"
#include "fleet/agent/ring.h"
#include "os/clock.h"
#include "os/descriptor.h"
#include "os/files.h"
#include "os/tcp_counts.h"
#include "stages/monitor/host/counters.h"
#include "stages/monitor/host/echo_probe.h"
#include "stages/traffic/traffic.h"

namespace shakedown::traffic {
namespace {

constexpr int first_ephemeral_port = 32768;
// Ethernet, IPv6 and TCP with all its options.
constexpr std::uint64_t most_header_bytes = 114;

class TrafficMeter {
 public:
  TrafficMeter() {
    for (os::SocketCounts& socket : os::open_tcp_sockets()) before_[socket.id] = std::move(socket);
    counter_growth_.advance(counters_.read());
    collector_ = std::thread([this] { collect(); });
  }
  TrafficMeter(const TrafficMeter&) = delete;
  TrafficMeter& operator=(const TrafficMeter&) = delete;
  ~TrafficMeter() { stop_collecting(); }

  HostTraffic finish() {
    // The kernel reports a closed socket a moment later.
    std::this_thread::sleep_for(std::chrono::milliseconds{50});
    stop_collecting();
    const std::uint64_t sent_by_now = os::own_interfaces().sent_bytes;
    // One that closes meanwhile comes twice, and counts once.
    std::map<std::uint64_t, os::SocketCounts> last;
    for (os::SocketCounts& socket : os::open_tcp_sockets()) last[socket.id] = std::move(socket);
    for (os::SocketCounts& socket : closed_.take()) last[socket.id] = std::move(socket);
    for (const auto& [id, socket] : last) count(socket);

    HostTraffic traffic{.addresses = interfaces_.addresses};
    for (auto& [key, peer] : peers_) {
      if (peer.received > 0) peer.received_ago_s = (os::steady_now() - received_at_[key]).count();
      traffic.peers.push_back(peer);
    }
    traffic.fabric_bytes = fabric_bytes();
    const std::uint64_t explained = interfaces_.sent_bytes + explained_bytes_ +
                                    (monitor::echo_bytes_sent() - echo_bytes_before_);
    traffic.unexplained_bytes = std::max(sent_by_now, explained) - explained;
    return traffic;
  }

 private:
  std::optional<double> fabric_bytes() {
    std::optional<double> bytes;
    for (const auto& [signal, growth] : counter_growth_.advance(counters_.read())) {
      if (signal == Signal::ib_sent_bytes || signal == Signal::efa_sent_bytes ||
          signal == Signal::efa_rdma_bytes) {
        bytes = bytes.value_or(0) + growth;
      }
    }
    if (bytes > 0) return bytes;
    namespace fs = std::filesystem;
    std::error_code absent;
    // NVLink between hosts, and Slingshot.
    if (fs::exists("/dev/nvidia-caps-imex-channels", absent) ||
        fs::exists("/sys/class/cxi", absent))
      return std::nullopt;
    const bool has_rdma = fs::exists("/dev/infiniband", absent) ||
                          (!fs::is_empty("/sys/class/infiniband", absent) && !absent);
    if (!bytes && has_rdma) return std::nullopt;
    return 0;
  }

  void collect() {
    std::array<pollfd, 2> watched{{{closed_.fd(), POLLIN, 0}, {doorbell_.fd(), POLLIN, 0}}};
    while (watched[1].revents == 0) {
      ::poll(watched.data(), watched.size(), -1);
      for (const os::SocketCounts& socket : closed_.take()) count(socket);
    }
  }

  void stop_collecting() {
    doorbell_.ring();
    if (collector_.joinable()) collector_.join();
  }

  void count(const os::SocketCounts& socket) {
    if (socket.peer.starts_with("127.") ||
        std::ranges::count(interfaces_.addresses, socket.peer) > 0) {
      return;
    }
    const auto earlier = before_.find(socket.id);
    const auto since_start = [&](std::uint64_t os::SocketCounts::*counter) {
      const std::uint64_t then = earlier == before_.end() ? 0 : earlier->second.*counter;
      return std::max(socket.*counter, then) - then;
    };
    const std::uint64_t sent = since_start(&os::SocketCounts::sent);
    const std::uint64_t received = since_start(&os::SocketCounts::received);
    explained_bytes_ += sent + since_start(&os::SocketCounts::segments_sent) * most_header_bytes;
    // The controller's port changes when it connects again.
    const bool is_our_ssh = own_connection_.starts_with(socket.peer + " ") &&
                            own_connection_.ends_with(" " + std::to_string(socket.own_port));
    if (sent + received == 0 || is_our_ssh ||
        agent::is_ring_link(socket.own_port, socket.peer_port))
      return;
    const int port = socket.peer_port < first_ephemeral_port  ? socket.peer_port
                     : socket.own_port < first_ephemeral_port ? socket.own_port
                                                              : 0;
    PeerTraffic& peer =
        peers_.try_emplace({socket.peer, port}, PeerTraffic{socket.peer, port}).first->second;
    peer.sent += sent;
    peer.retransmitted += since_start(&os::SocketCounts::retransmitted);
    peer.received += received;
    if (received == 0) return;
    Seconds& latest = received_at_[{socket.peer, port}];
    latest = std::max<Seconds>(
        latest, os::steady_now() - std::chrono::milliseconds{socket.received_ago_ms});
  }

  const std::string own_connection_ = os::environment_value("SSH_CONNECTION").value_or("");
  const os::ClosedTcpSockets closed_;
  const os::Interfaces interfaces_ = os::own_interfaces();
  const std::uint64_t echo_bytes_before_ = monitor::echo_bytes_sent();
  std::map<std::uint64_t, os::SocketCounts> before_;
  std::map<std::pair<std::string, int>, PeerTraffic> peers_;
  std::map<std::pair<std::string, int>, Seconds> received_at_;
  const monitor::HostCounters counters_{"/", {}};
  monitor::CounterGrowth counter_growth_;
  std::uint64_t explained_bytes_ = 0;
  os::Doorbell doorbell_;
  std::thread collector_;
};

std::mutex traffic_meter_mutex;
std::unique_ptr<TrafficMeter> traffic_meter;

Json start_traffic_meter(const Json& /*arguments*/) {
  const std::scoped_lock lock{traffic_meter_mutex};
  traffic_meter = std::make_unique<TrafficMeter>();
  return nullptr;
}

// Gives the HostTraffic since the start.
Json stop_traffic_meter(const Json& /*arguments*/) {
  const std::scoped_lock lock{traffic_meter_mutex};
  const std::unique_ptr<TrafficMeter> meter = std::move(traffic_meter);
  if (!meter) throw could_not_run("no traffic was counted", "see the error before this one");
  return meter->finish();
}

}  // namespace

stage::Stage traffic_stage() {
  return {.name = "traffic", .host_tasks = [] {
            return agent::Tasks{{"start_traffic_meter", start_traffic_meter},
                                {"stop_traffic_meter", stop_traffic_meter}};
          }};
}

}  // namespace shakedown::traffic
