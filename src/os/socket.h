#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "os/clock.h"
#include "os/descriptor.h"

namespace shakedown::os {

// With data, since the connection began.
struct SentSegments {
  std::uint64_t all = 0;
  std::uint64_t retransmitted = 0;
  // Retransmitted, though the other end already had them.
  std::uint64_t needlessly = 0;
};

struct Arrival {
  // As recv(2) gives it.
  ssize_t count = 0;
  // How long the bytes lay unread; 0 without SO_TIMESTAMPNS.
  Seconds age{0};
};
Arrival receive_with_age(int socket, std::span<char> room);

// A blocking TCP connection that sends at once (TCP_NODELAY). A send or receive that makes no
// progress for `patience` throws.
class Connection {
 public:
  Connection(Descriptor socket, Seconds patience);

  // For poll(2).
  int fd() const { return socket_.get(); }
  // This end's, and the other's.
  std::pair<std::uint16_t, std::uint16_t> ports() const;
  // False once the connection has ended.
  bool send_all(std::span<const char> bytes) const;
  // Returns how long the bytes lay unread, or nothing once the connection has ended. That time is 0
  // without stamp_arrivals(), and where the kernel does not tell.
  std::optional<Seconds> receive_all(std::span<char> bytes) const;
  void stamp_arrivals() const;
  // Drops what has arrived, up to the size of `room`, without copying it. Returns its size; 0 once
  // the connection has ended.
  std::size_t discard_some(std::span<char> room) const;

  // Ends the connection for every thread that waits on it. What is still queued is dropped when
  // this object goes, so that it does not linger on the link.
  void abort() const;
  // The kernel's estimate; 0 if it has none.
  Seconds round_trip() const;
  // Since bytes last arrived, read or not, to within a few milliseconds. 0 if that is unknown.
  Seconds since_last_arrival() const;
  // Unknown where the kernel does not tell.
  std::optional<SentSegments> sent_segments() const;

 private:
  // After a failed call: true to repeat it, false if the connection has ended.
  bool should_retry() const;

  Descriptor socket_;
  Seconds patience_;
};

// Tries each IPv4 and IPv6 address of `host`, within `patience` in all.
Connection connect_to(const std::string& host, std::uint16_t port, Seconds patience,
                      const std::optional<std::string>& interface = std::nullopt);

// For a connection that ended before its work was done.
Error connection_ended_early();

// A TCP port that the kernel chose, open as long as this object lives.
class Listener {
 public:
  // Without an address: on all of this host's, IPv4 and IPv6.
  explicit Listener(const std::optional<std::string>& address,
                    const std::optional<std::string>& interface = std::nullopt);

  std::uint16_t port() const;
  // The next connection whose first bytes are `greeting`. Others are closed, and a silent one
  // holds nobody up. Throws if none comes within `patience`.
  Connection accept(const std::string& greeting, Seconds patience);

 private:
  struct Caller {
    Descriptor socket;
    std::string said;
  };

  void admit_caller();

  Descriptor socket_;
  std::vector<Caller> callers_;
};

}  // namespace shakedown::os
