#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "os/descriptor.h"

// The kernel's counts for each TCP socket of this host, which need no root.
namespace shakedown::os {

struct SocketCounts {
  // Never reused, unlike addresses and ports.
  std::uint64_t id = 0;
  std::string peer;
  std::uint16_t peer_port = 0;
  std::uint16_t own_port = 0;
  // Payload only; `sent` includes what was retransmitted.
  std::uint64_t sent = 0;
  std::uint64_t retransmitted = 0;
  std::uint64_t received = 0;
  std::uint64_t segments_sent = 0;
  // Of the last data that came.
  std::uint32_t received_ago_ms = 0;
  // As in a process's "socket:[N]".
  std::uint32_t inode = 0;
  std::string own_address;
  bool is_listening = false;
  // Retransmissions or probes in a row that the peer has not answered.
  int unanswered = 0;
};

std::vector<SocketCounts> open_tcp_sockets();

// The final counts of sockets as they close. Polling would lose their tails, and short
// connections whole.
class ClosedTcpSockets {
 public:
  ClosedTcpSockets();
  int fd() const { return socket_.get(); }
  // Those since the last call. Some are missed if the kernel's queue overflows, or if it does not
  // offer them.
  std::vector<SocketCounts> take() const;

 private:
  Descriptor socket_;
};

struct Interfaces {
  // Of all interfaces, the loopback too.
  std::vector<std::string> addresses;
  // By those that have an address and are no loopback, headers included.
  std::uint64_t sent_bytes = 0;
};

Interfaces own_interfaces();

}  // namespace shakedown::os
