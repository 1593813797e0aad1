#include "stages/monitor/host/echo_probe.h"

#include <netdb.h>
#include <netinet/in.h>

#include <atomic>
#include <cstring>
#include <random>

#include "fleet/agent/protocol.h"

namespace shakedown::monitor {
namespace {

constexpr Seconds echo_lost_after{2};
// Ethernet, IPv6 and UDP.
constexpr std::uint64_t echo_header_bytes = 62;
// So that a flood of strangers' datagrams cannot keep a probe from ending.
constexpr int most_datagrams_at_once = 256;

std::atomic<std::uint64_t> echo_bytes{0};

// How long a datagram lay unread, by the kernel's stamp.
Seconds datagram_wait(const msghdr& message) {
  const cmsghdr* stamp = CMSG_FIRSTHDR(&message);
  if (stamp == nullptr || stamp->cmsg_type != SCM_TIMESTAMPNS) return Seconds{0};
  timespec arrival{};
  std::memcpy(&arrival, CMSG_DATA(stamp), sizeof arrival);
  return std::chrono::system_clock::now().time_since_epoch() -
         std::chrono::seconds{arrival.tv_sec} - std::chrono::nanoseconds{arrival.tv_nsec};
}

}  // namespace

struct EchoProbe::Datagram {
  std::uint64_t token = 0;
  std::uint64_t number = 0;
  // In an echo, how long its host kept the probe. Negative in a probe.
  double held_s = -1;
};

EchoProbe::EchoProbe(std::uint64_t token, const std::optional<std::string>& address)
    : token_(token) {
  if (bind_to(address.value_or("::")) || (!address && bind_to("0.0.0.0"))) return;
  throw os::system_error("open a UDP port at " + address.value_or("any address"),
                         "check that address= in the hosts file is one of this host's own");
}

std::optional<EchoProbe::Address> EchoProbe::resolve(const std::string& host, std::uint16_t port,
                                                     int family) {
  const addrinfo hints{
      .ai_flags = AI_NUMERICSERV | AI_V4MAPPED, .ai_family = family, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0)
    return std::nullopt;
  Address address{.size = found->ai_addrlen};
  std::memcpy(&address.bytes, found->ai_addr, found->ai_addrlen);
  ::freeaddrinfo(found);
  return address;
}

bool EchoProbe::bind_to(const std::string& host) {
  const std::optional<Address> own = resolve(host, 0, AF_UNSPEC);
  if (!own) return false;
  family_ = own->bytes.ss_family;
  socket_ = os::Descriptor{::socket(family_, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  const int on = 1;
  const int off = 0;
  if (family_ == AF_INET6) ::setsockopt(socket_.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on);
  return ::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&own->bytes), own->size) == 0;
}

std::uint16_t EchoProbe::port() const {
  sockaddr_in6 own{};
  socklen_t size = sizeof own;
  ::getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&own), &size);
  return ntohs(own.sin6_port);
}

void EchoProbe::aim_at(const EchoTarget& target) {
  const std::optional<Address> address = resolve(target.host, target.port, family_);
  if (!address) {
    throw could_not_run("cannot resolve " + target.host,
                        "give the host's address in the hosts file, as address=IP");
  }
  const std::scoped_lock lock{targets_mutex_};
  targets_[target.path] = *address;
}

void EchoProbe::send(const Datagram& datagram, const Address& to) const {
  if (::sendto(socket_.get(), &datagram, sizeof datagram, 0,
               reinterpret_cast<const sockaddr*>(&to.bytes), to.size) > 0)
    echo_bytes += sizeof datagram + echo_header_bytes;
}

void EchoProbe::send_probes() {
  const std::scoped_lock lock{targets_mutex_};
  for (const auto& [path, address] : targets_) {
    Sent& sent = unanswered_[++last_number_] = {.path = path, .clock_s = agent::clock_s()};
    sent.at = os::steady_now();
    send({token_, last_number_}, address);
  }
}

bool EchoProbe::receive(Seconds interval, SampleQueue& queue) {
  Datagram datagram;
  Address from;
  iovec room{&datagram, sizeof datagram};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(timespec))> stamp{};
  msghdr message{.msg_name = &from.bytes,
                 .msg_namelen = sizeof from.bytes,
                 .msg_iov = &room,
                 .msg_iovlen = 1,
                 .msg_control = stamp.data(),
                 .msg_controllen = stamp.size()};
  const ssize_t size = ::recvmsg(socket_.get(), &message, 0);
  const Seconds now = os::steady_now();
  const Seconds unread = std::max(datagram_wait(message), Seconds{0});
  if (size != sizeof datagram || datagram.token != token_) return size >= 0;
  from.size = message.msg_namelen;
  if (datagram.held_s < 0) {
    send({token_, datagram.number, unread.count()}, from);
  } else if (const auto answered = unanswered_.extract(datagram.number)) {
    const Sent& sent = answered.mapped();
    // The waits are timed by wall clocks, which may step.
    const Seconds on_the_way = now - sent.at - unread - Seconds{datagram.held_s};
    if (on_the_way <= Seconds{0}) return true;
    queue.add(
        {sent.clock_s,
         sent.clock_s + interval.count(),
         {{Signal::round_trip_us, on_the_way.count() * 1e6}, {Signal::lost_probes_percent, 0}},
         sent.path});
  }
  return true;
}

void EchoProbe::run(Seconds interval, SampleQueue& queue) {
  // At a fixed pace the probes could meet the same moment of every step.
  std::minstd_rand random{static_cast<std::uint32_t>(token_ + port())};
  std::uniform_real_distribution<double> spread{0.5, 1.5};
  for (os::Deadline next{Seconds{0}}; queue.wait(next, socket_.get());) {
    for (int left = most_datagrams_at_once; left > 0 && receive(interval, queue);) --left;
    if (!next.passed()) continue;
    next = os::Deadline{interval * spread(random)};
    std::erase_if(unanswered_, [&](const auto& entry) {
      const Sent& sent = entry.second;
      if (os::steady_now() - sent.at < echo_lost_after) return false;
      queue.add({sent.clock_s,
                 sent.clock_s + interval.count(),
                 {{Signal::lost_probes_percent, 100}},
                 sent.path});
      return true;
    });
    send_probes();
  }
}

std::uint64_t echo_bytes_sent() { return echo_bytes; }

}  // namespace shakedown::monitor
