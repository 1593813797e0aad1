#pragma once

#include <sys/socket.h>

#include <map>
#include <mutex>

#include "os/descriptor.h"
#include "stages/monitor/host/sample_queue.h"

namespace shakedown::monitor {

// Times small datagrams to other hosts, and returns theirs. They go by UDP, so that a loss shows
// as a loss, and they count neither among the job's connections nor among its retransmissions.
class EchoProbe {
 public:
  // Without an address: on all of this host's.
  EchoProbe(std::uint64_t token, const std::optional<std::string>& address);

  std::uint16_t port() const;
  // Throws if the host has no address.
  void aim_at(const EchoTarget& target);
  // Until the monitor ends.
  void run(Seconds interval, SampleQueue& queue);

 private:
  struct Address {
    sockaddr_storage bytes{};
    socklen_t size = 0;
  };
  struct Datagram;
  struct Sent {
    int path;
    Seconds at;
    double clock_s;
  };

  static std::optional<Address> resolve(const std::string& host, std::uint16_t port, int family);
  bool bind_to(const std::string& host);
  void send(const Datagram& datagram, const Address& to) const;
  void send_probes();
  // False when nothing more is waiting.
  bool receive(Seconds interval, SampleQueue& queue);

  std::uint64_t token_;
  os::Descriptor socket_;
  int family_ = AF_UNSPEC;
  std::mutex targets_mutex_;
  std::map<int, Address> targets_;
  std::map<std::uint64_t, Sent> unanswered_;
  std::uint64_t last_number_ = 0;
};

// By all of this agent's probes so far, with their headers.
std::uint64_t echo_bytes_sent();

}  // namespace shakedown::monitor
