#include "fleet/agent/ring.h"

#include <poll.h>

#include <algorithm>
#include <set>
#include <thread>

namespace shakedown::agent {
namespace {

constexpr Seconds pulse_interval{0.25};
constexpr double no_pulse_value = -1;

struct Pulse {
  double clock_s = 0;
  double your_clock_s = no_pulse_value;
  double unheard_output_s = no_pulse_value;

  std::span<char> bytes() { return {reinterpret_cast<char*>(this), sizeof *this}; }
};

Error ring_fault(const char* cause) { return could_not_run(cause, ""); }

std::mutex ring_links_mutex;
std::set<std::pair<std::uint16_t, std::uint16_t>> ring_links;

os::Connection noted_as_ring_link(os::Connection link) {
  const std::scoped_lock lock{ring_links_mutex};
  ring_links.insert(link.ports());
  return link;
}

}  // namespace

bool is_ring_link(std::uint16_t own_port, std::uint16_t peer_port) {
  const std::scoped_lock lock{ring_links_mutex};
  return ring_links.contains({own_port, peer_port});
}

Ring::Ring(HoldTerms terms, const os::Doorbell& news) : terms_(std::move(terms)), news_(news) {
  if (!terms_.has_ring) return;
  try {
    const auto address =
        terms_.ring_is_on_loopback ? std::optional<std::string>("127.0.0.1") : std::nullopt;
    port_ = listener_.emplace(address).port();
  } catch (const Error& error) {
    fault_ = error.what();
  }
}

void Ring::join(const std::string& next_address, std::uint16_t next_port) {
  if (!listener_) return;
  std::thread([self = shared_from_this(), listener = std::exchange(listener_, std::nullopt),
               next_address, next_port]() mutable {
    const Seconds patience{self->terms_.silence_limit_s};
    try {
      os::Connection next = noted_as_ring_link(os::connect_to(next_address, next_port, patience));
      next.send_all(self->terms_.token);
      const std::array links{noted_as_ring_link(listener->accept(self->terms_.token, patience)),
                             std::move(next)};
      listener.reset();
      self->exchange_pulses(links);
    } catch (const Error& error) {
      const std::scoped_lock lock{self->mutex_};
      self->fault_ = error.what();
    }
    self->news_.ring();
  }).detach();
}

void Ring::exchange_pulses(const std::array<os::Connection, 2>& links) {
  const Seconds began = os::steady_now();
  const auto patience_left = [&] {
    const Seconds heard_at = std::min(neighbours_[0].heard_at, neighbours_[1].heard_at);
    return std::max(heard_at, began) + Seconds{terms_.silence_limit_s} - os::steady_now();
  };
  while (send_pulses(links)) {
    for (const os::Deadline pause{pulse_interval}; !pause.passed();) {
      // Once the ring is whole, only a neighbour's leaving is worth taking a core from the job.
      const short cause = confirmed_at() ? POLLRDHUP : POLLIN;
      std::array<pollfd, 2> watched{{{links[0].fd(), cause, 0}, {links[1].fd(), cause, 0}}};
      const os::Deadline wait{std::min(pause.left(), patience_left())};
      ::poll(watched.data(), watched.size(), wait.left_ms());
      for (std::size_t side = 0; side < links.size(); ++side) {
        for (pollfd link{links.at(side).fd(), POLLIN, 0}; ::poll(&link, 1, 0) == 1;)
          receive_pulse(links.at(side), neighbours_.at(side));
      }
      if (patience_left() <= Seconds{0}) throw ring_fault("a neighbour fell silent");
    }
  }
}

bool Ring::send_pulses(const std::array<os::Connection, 2>& links) {
  const std::scoped_lock lock{mutex_};
  const Seconds now = os::steady_now();
  for (std::size_t side = 0; side < links.size() && !fault_; ++side) {
    Pulse pulse{now.count(), neighbours_.at(side).its_clock_s.value_or(no_pulse_value),
                unheard_output_at_ ? (now - *unheard_output_at_).count() : no_pulse_value};
    pollfd room{links.at(side).fd(), POLLOUT, 0};
    if (::poll(&room, 1, 0) == 1) links.at(side).send_all(pulse.bytes());
  }
  return !fault_;
}

void Ring::receive_pulse(const os::Connection& link, Neighbour& neighbour) {
  Pulse pulse;
  if (!link.receive_all(pulse.bytes())) throw ring_fault("a neighbour left");
  const std::scoped_lock lock{mutex_};
  neighbour.heard_at = os::steady_now() - link.since_last_arrival();
  // The first is answered at once, since the job's start waits for that.
  if (!std::exchange(neighbour.its_clock_s, pulse.clock_s) && !fault_) {
    link.send_all(Pulse{os::steady_now().count(), pulse.clock_s}.bytes());
  }
  if (pulse.your_clock_s >= 0 &&
      !std::exchange(neighbour.confirmed_at, Seconds{pulse.your_clock_s})) {
    news_.ring();
  }
  if (pulse.unheard_output_s >= 0) {
    const std::optional at = neighbour.heard_at - Seconds{pulse.unheard_output_s};
    unheard_output_at_ = std::max(unheard_output_at_, at);
  }
}

void Ring::leave() {
  listener_.reset();
  const std::scoped_lock lock{mutex_};
  fault_ = "it was told to leave";
}

void Ring::note_unheard_output() {
  const std::scoped_lock lock{mutex_};
  unheard_output_at_ = os::steady_now();
}

std::optional<Seconds> Ring::confirmed_at() const {
  const std::scoped_lock lock{mutex_};
  return std::min(neighbours_[0].confirmed_at, neighbours_[1].confirmed_at);
}

RingReport Ring::report() const {
  const bool was_whole = confirmed_at().has_value();
  const std::scoped_lock lock{mutex_};
  const Seconds now = os::steady_now();
  RingReport report{.port = port_,
                    .is_whole = was_whole && !fault_,
                    .fault = fault_,
                    .previous_silent_s = (now - neighbours_[0].heard_at).count(),
                    .next_silent_s = (now - neighbours_[1].heard_at).count()};
  if (unheard_output_at_) report.unheard_output_s = (now - *unheard_output_at_).count();
  return report;
}

}  // namespace shakedown::agent
