#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "fleet/agent/protocol.h"
#include "os/descriptor.h"
#include "os/socket.h"

namespace shakedown::agent {

// The agents of a job each keep a TCP connection to two neighbours, which carries nothing but signs
// of life. An agent that misses either closes both, so the ring is whole everywhere or nowhere.
// That is how a host tells the controller's absence from being cut off itself.
class Ring : public std::enable_shared_from_this<Ring> {
 public:
  // Listens until the previous neighbour has come. `news` is rung when the report changes.
  Ring(HoldTerms terms, const os::Doorbell& news);

  // Returns at once.
  void join(const std::string& next_address, std::uint16_t next_port);
  // Nothing more is said to the neighbours once this returns.
  void leave();
  void note_unheard_output();

  RingReport report() const;
  // The latest time, by os::steady_now(), that both neighbours have given back.
  std::optional<Seconds> confirmed_at() const;

 private:
  struct Neighbour {
    Seconds heard_at = os::steady_now();
    std::optional<double> its_clock_s;
    std::optional<Seconds> confirmed_at;
  };

  void exchange_pulses(const std::array<os::Connection, 2>& links);
  // False once it has left.
  bool send_pulses(const std::array<os::Connection, 2>& links);
  void receive_pulse(const os::Connection& link, Neighbour& neighbour);

  const HoldTerms terms_;
  const os::Doorbell& news_;
  mutable std::mutex mutex_;
  std::optional<os::Listener> listener_;
  std::optional<std::uint16_t> port_;
  std::optional<std::string> fault_;
  // The previous and the next.
  std::array<Neighbour, 2> neighbours_;
  std::optional<Seconds> unheard_output_at_;
};

// This agent has used such a connection for a ring, so its bytes are not the job's.
bool is_ring_link(std::uint16_t own_port, std::uint16_t peer_port);

}  // namespace shakedown::agent
