#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "lab/child.h"
#include "lab/parts.h"
#include "lab/zone_link.h"
#include "os/process.h"
#include "os/socket.h"

namespace shakedown::lab {
namespace {

TrafficCounters& map_traffic_file(int open_flags) {
  const os::Path path = state_folder / "traffic";
  const os::Descriptor file{::open(path.c_str(), O_RDWR | O_CLOEXEC | open_flags, 0666)};
  void* memory = MAP_FAILED;
  if (file && ::ftruncate(file.get(), sizeof(TrafficCounters)) == 0) {
    memory =
        ::mmap(nullptr, sizeof(TrafficCounters), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  }
  if (memory == MAP_FAILED) throw os::system_error("open " + path.string(), "start a new lab");
  return *static_cast<TrafficCounters*>(memory);
}

// The kernel headers that go with glibc 2.28 lack this, which is the same on x86-64 and aarch64.
constexpr int packet_ignore_outgoing = 23;
// A virtio_net_hdr precedes each frame, so that checksum and segmentation offloads survive.
constexpr std::size_t offload_header_bytes = 10;
// Waking from sleep takes about this long, so the end of a wait is spent polling.
constexpr Seconds relay_spin{50e-6};

os::Descriptor open_relay_port(int zone) {
  os::Descriptor port{::socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  const auto set = [&](int level, int option, int value) {
    return ::setsockopt(port.get(), level, option, &value, sizeof value) == 0;
  };
  const sockaddr_ll address{
      .sll_family = AF_PACKET,
      .sll_protocol = htons(ETH_P_ALL),
      .sll_ifindex = static_cast<int>(::if_nametoindex(relay_port(zone).c_str()))};
  if (!port || !set(SOL_PACKET, PACKET_VNET_HDR, 1) ||
      !set(SOL_PACKET, packet_ignore_outgoing, 1) || !set(SOL_SOCKET, SO_TIMESTAMPNS, 1) ||
      !set(SOL_SOCKET, SO_RCVBUF, 32 << 20) || !set(SOL_SOCKET, SO_SNDBUF, 32 << 20) ||
      ::bind(port.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw os::system_error("open the link between zones",
                           "the lab needs Linux 4.20 or later, with packet sockets");
  }
  return port;
}

class Relay {
 public:
  explicit Relay(const LabSpec& spec) : counters_(map_traffic_file(O_CREAT)) {
    counters_.zones = spec.zones;
    std::random_device seeds;
    for (int zone = 0; zone < spec.zones; ++zone) {
      ports_.push_back(open_relay_port(zone));
      waits_.push_back({ports_.back().get(), POLLIN, 0});
      for (int to = 0; to < spec.zones; ++to) links_.emplace_back(spec, seeds());
    }
  }

  [[noreturn]] void run() {
    while (true) {
      wait();
      for (std::size_t zone = 0; zone < ports_.size(); ++zone) {
        if (waits_[zone].revents != 0) receive(zone);
      }
      deliver_due();
    }
  }

 private:
  struct Frame {
    std::size_t from = 0;
    std::size_t to = 0;
    std::string bytes;
  };

  void wait() {
    timespec limit{};
    if (!in_flight_.empty()) {
      const Seconds left = in_flight_.begin()->first - os::steady_now() - relay_spin;
      limit.tv_nsec = static_cast<long>(std::clamp(left.count(), 0.0, 0.5) * 1e9);
    }
    ::ppoll(waits_.data(), waits_.size(), in_flight_.empty() ? nullptr : &limit, nullptr);
  }

  // Takes a bounded number, so that one busy zone cannot starve the others.
  void receive(std::size_t zone) {
    for (int taken = 0; taken < 16; ++taken) {
      const auto [size, age] = os::receive_with_age(ports_[zone].get(), buffer_);
      if (size < 0) break;
      // By the kernel's stamp, so that the relay's own lateness is not added to the delay. That is
      // on the wall clock, which may step.
      route(zone, {buffer_.data(), static_cast<std::size_t>(size)},
            os::steady_now() - std::clamp(age, Seconds{0}, Seconds{0.1}));
      deliver_due();
    }
    tpacket_stats lost{};
    socklen_t size = sizeof lost;
    ::getsockopt(ports_[zone].get(), SOL_PACKET, PACKET_STATISTICS, &lost, &size);
    counters_.overrun_frames += lost.tp_drops;
  }

  void route(std::size_t from, std::string_view bytes, Seconds arrival) {
    if (bytes.size() < offload_header_bytes + ETHER_HDR_LEN) return;
    const std::string_view frame = bytes.substr(offload_header_bytes);
    const bool is_multicast = (frame[0] & 1) != 0;
    if (is_multicast) {
      // IPv6 neighbour discovery: not the traffic under test.
      for (std::size_t to = 0; to < ports_.size(); ++to) {
        if (to != from) ::send(ports_[to].get(), bytes.data(), bytes.size(), 0);
      }
      return;
    }
    const std::size_t to = std::size_t{static_cast<unsigned char>(frame[mac_zone_byte])} - 1;
    if (to == from || to >= ports_.size()) return;
    const auto due = links_[from * ports_.size() + to].admit(arrival, frame.size());
    if (due) {
      in_flight_.emplace(*due, Frame{from, to, std::string(bytes)});
    } else {
      ++counters_.links[from][to].dropped_frames;
    }
  }

  void deliver_due() {
    const Seconds now = os::steady_now();
    while (!in_flight_.empty() && in_flight_.begin()->first <= now) {
      const auto& [from, to, bytes] = in_flight_.begin()->second;
      // Counted first: whoever receives the frame may read the counters at once.
      LinkCounters& link = counters_.links[from][to];
      ++link.frames;
      link.tcp_payload_bytes +=
          tcp_payload_bytes(std::string_view(bytes).substr(offload_header_bytes));
      if (::send(ports_[to].get(), bytes.data(), bytes.size(), 0) < 0) ++counters_.overrun_frames;
      in_flight_.erase(in_flight_.begin());
    }
  }

  TrafficCounters& counters_;
  std::vector<os::Descriptor> ports_;
  std::vector<pollfd> waits_;
  std::vector<ZoneLink> links_;
  // By the time of delivery; equal times keep their order.
  std::multimap<Seconds, Frame> in_flight_;
  std::vector<char> buffer_ = std::vector<char>(128 << 10);
};

}  // namespace

pid_t start_relay(const LabSpec& spec) {
  std::optional<Relay> relay;
  const auto set_up = [&] {
    os::ask_for_prompt_wakeups();
    relay.emplace(spec);
  };
  return start_child({.name = "relay", .set_up = set_up, .serve = [&]() -> int { relay->run(); }});
}

TrafficCounters read_traffic_counters() {
  require_inside_lab();
  return map_traffic_file(0);
}

}  // namespace shakedown::lab
