#include "os/socket.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/tcp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

namespace shakedown::os {
namespace {

constexpr std::size_t most_unknown_callers = 64;
constexpr const char* firewall_advice =
    "check that the host is up, and that firewalls and security groups allow TCP on all "
    "ephemeral ports between the hosts; heavy packet loss looks the same, and `ping` shows it";
constexpr const char* lossy_link_advice =
    "the hosts had reached each other, so look for packet loss with `ping`, and for a frozen "
    "host; if only large transfers stop, compare MTUs";
// TCP_RTO_MAX_MS, which came with Linux 6.15.
constexpr int longest_backoff_option = 44;

using ResolvedAddresses = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

// The resolver bounds its own wait.
ResolvedAddresses resolve_tcp_address(const std::string& host, std::uint16_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int failure = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found);
  if (failure != 0) {
    throw could_not_run(fmt::format("cannot resolve {}: {}", host, ::gai_strerror(failure)),
                        "give the host's address in the hosts file, as address=IP");
  }
  return {found, ::freeaddrinfo};
}

template <typename Value>
bool set_socket_option(const Descriptor& socket, int level, int name, const Value& value) {
  return ::setsockopt(socket.get(), level, name, &value, sizeof value) == 0;
}

// On a lossy link TCP's doubling waits outlast any patience, and a lost reset is never sent again
// unless the other end asks.
void persist_through_loss(const Descriptor& socket) {
  if (!set_socket_option(socket, IPPROTO_TCP, longest_backoff_option, 1000)) {
    set_socket_option(socket, IPPROTO_TCP, TCP_THIN_LINEAR_TIMEOUTS, 1);
  }
  set_socket_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 1);
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 1);
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 100);
}

// Connections that a listener accepts inherit its options.
Descriptor open_tcp_socket(const addrinfo& address) {
  Descriptor socket{::socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  if (socket) persist_through_loss(socket);
  return socket;
}

void keep_to_interface(const Descriptor& socket, const std::optional<std::string>& interface) {
  if (!socket || !interface) return;
  if (::setsockopt(socket.get(), SOL_SOCKET, SO_BINDTODEVICE, interface->c_str(),
                   static_cast<socklen_t>(interface->size())) != 0) {
    throw system_error("use the interface " + *interface,
                       "check its name with `ip address`; before Linux 5.7, give address= in the "
                       "hosts file instead");
  }
}

// 0, or why not, as an errno.
int connect_socket(const Descriptor& socket, const addrinfo& address, const Deadline& deadline) {
  if (::connect(socket.get(), address.ai_addr, address.ai_addrlen) == 0) return 0;
  if (errno != EINPROGRESS) return errno;
  pollfd writable{socket.get(), POLLOUT, 0};
  while (::poll(&writable, 1, deadline.left_ms()) <= 0) {
    if (deadline.passed()) return ETIMEDOUT;
  }
  int failure = 0;
  socklen_t size = sizeof failure;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &failure, &size) == 0 ? failure : errno;
}

// Empty, with errno set, if no address of `host` can be had.
Descriptor listen_at(const std::string& host) {
  const ResolvedAddresses addresses = resolve_tcp_address(host, 0);
  int failure = 0;
  for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
    Descriptor socket = open_tcp_socket(*address);
    if (socket && address->ai_family == AF_INET6) {
      set_socket_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    }
    if (socket && ::bind(socket.get(), address->ai_addr, address->ai_addrlen) == 0 &&
        ::listen(socket.get(), SOMAXCONN) == 0) {
      return socket;
    }
    failure = errno;
  }
  errno = failure;
  return {};
}

// Reads no further than the greeting's length. False if the caller has gone.
bool hear_greeting(const Descriptor& socket, std::size_t length, std::string& said) {
  std::string more(length - said.size(), '\0');
  const ssize_t count = ::recv(socket.get(), more.data(), more.size(), 0);
  if (count > 0) said.append(more, 0, static_cast<std::size_t>(count));
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

// `name_of_end` is getsockname or getpeername.
std::uint16_t port_of(const Descriptor& socket, int (*name_of_end)(int, sockaddr*, socklen_t*)) {
  // The port lies at the same place in an IPv4 address.
  sockaddr_in6 address{};
  socklen_t size = sizeof address;
  name_of_end(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

// What the kernel does not tell stays 0.
tcp_info tcp_info_of(const Descriptor& socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  ::getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
  return info;
}

}  // namespace

Arrival receive_with_age(int socket, std::span<char> room) {
  iovec space{room.data(), room.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(timespec))> control{};
  msghdr message{.msg_iov = &space,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t count = ::recvmsg(socket, &message, 0);
  const cmsghdr* stamp = CMSG_FIRSTHDR(&message);
  if (stamp == nullptr || stamp->cmsg_type != SCM_TIMESTAMPNS) return {count};
  timespec time{};
  std::memcpy(&time, CMSG_DATA(stamp), sizeof time);
  return {count, std::chrono::system_clock::now().time_since_epoch() -
                     std::chrono::seconds{time.tv_sec} - std::chrono::nanoseconds{time.tv_nsec}};
}

Connection::Connection(Descriptor socket, Seconds patience)
    : socket_(std::move(socket)), patience_(patience) {
  const auto us = std::chrono::ceil<std::chrono::microseconds>(patience).count();
  const timeval limit{us / 1'000'000, us % 1'000'000};
  if (::fcntl(socket_.get(), F_SETFL, 0) != 0 ||
      !set_socket_option(socket_, SOL_SOCKET, SO_RCVTIMEO, limit) ||
      !set_socket_option(socket_, SOL_SOCKET, SO_SNDTIMEO, limit) ||
      !set_socket_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1)) {
    throw system_error("set up a TCP connection", "check what the host's sandbox allows");
  }
}

std::pair<std::uint16_t, std::uint16_t> Connection::ports() const {
  return {port_of(socket_, ::getsockname), port_of(socket_, ::getpeername)};
}

bool Connection::should_retry() const {
  if (errno == EINTR) return true;
  if (errno == ECONNRESET || errno == EPIPE) return false;
  if (errno != EAGAIN && errno != ETIMEDOUT)
    throw system_error("use the connection", lossy_link_advice);
  std::string cause = errno == EAGAIN
                          ? "the connection was silent for " + format_duration(patience_)
                          : "the connection timed out";
  if (const std::optional<SentSegments> sent = sent_segments(); sent && sent->retransmitted > 0) {
    cause += fmt::format(", and {} of its {} segments were retransmitted", sent->retransmitted,
                         sent->all);
  }
  throw could_not_run(cause, lossy_link_advice);
}

bool Connection::send_all(std::span<const char> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && !should_retry()) return false;
    if (count > 0) bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
  return true;
}

std::optional<Seconds> Connection::receive_all(std::span<char> bytes) const {
  while (true) {
    const auto [count, age] = receive_with_age(socket_.get(), bytes);
    if (count == 0 || (count < 0 && !should_retry())) return std::nullopt;
    if (count > 0) bytes = bytes.subspan(static_cast<std::size_t>(count));
    if (bytes.empty()) return age;
  }
}

void Connection::stamp_arrivals() const {
  set_socket_option(socket_, SOL_SOCKET, SO_TIMESTAMPNS, 1);
}

std::size_t Connection::discard_some(std::span<char> room) const {
  while (true) {
    const ssize_t count = ::recv(socket_.get(), room.data(), room.size(), MSG_TRUNC);
    if (count >= 0) return static_cast<std::size_t>(count);
    if (!should_retry()) return 0;
  }
}

void Connection::abort() const {
  // Dropping the queue also wipes the kernel's byte counts, which the bill needs from one end.
  int queued = 1;
  ::ioctl(socket_.get(), TIOCOUTQ, &queued);
  if (queued > 0) set_socket_option(socket_, SOL_SOCKET, SO_LINGER, linger{1, 0});
  ::shutdown(socket_.get(), SHUT_RDWR);
}

Seconds Connection::round_trip() const {
  return std::chrono::microseconds{tcp_info_of(socket_).tcpi_rtt};
}

Seconds Connection::since_last_arrival() const {
  return std::chrono::milliseconds{tcp_info_of(socket_).tcpi_last_data_recv};
}

std::optional<SentSegments> Connection::sent_segments() const {
  const tcp_info info = tcp_info_of(socket_);
  if (info.tcpi_bytes_sent == 0 || info.tcpi_data_segs_out == 0) return std::nullopt;
  // The kernel's count of segments wraps within minutes on a fast link. Its bytes do not.
  const std::uint64_t full_segments = info.tcpi_bytes_sent / std::max(info.tcpi_snd_mss, 1U);
  return SentSegments{std::max<std::uint64_t>(info.tcpi_data_segs_out, full_segments),
                      info.tcpi_total_retrans,
                      std::min(info.tcpi_dsack_dups, info.tcpi_total_retrans)};
}

Connection connect_to(const std::string& host, std::uint16_t port, Seconds patience,
                      const std::optional<std::string>& interface) {
  const ResolvedAddresses addresses = resolve_tcp_address(host, port);
  const Deadline deadline(patience);
  int failure = 0;
  for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
    // An address that swallows packets must leave time for the next.
    const Deadline share(address->ai_next == nullptr ? deadline.left() : deadline.left() / 3);
    // A host seems unreachable when three requests for its hardware address are lost.
    for (int tries = 0; tries == 0 || (failure == EHOSTUNREACH && tries < 4); ++tries) {
      Descriptor socket = open_tcp_socket(*address);
      keep_to_interface(socket, interface);
      failure = socket ? connect_socket(socket, *address, share) : errno;
      if (failure == 0) return {std::move(socket), patience};
    }
  }
  const std::string doing = fmt::format("connect to {} port {}", host, port);
  errno = failure;
  throw system_error(doing, firewall_advice);
}

Error connection_ended_early() {
  return could_not_run(
      "the connection ended early",
      "check that both hosts are up, that no firewall resets connections, and for packet loss");
}

Listener::Listener(const std::optional<std::string>& address,
                   const std::optional<std::string>& interface)
    : socket_(listen_at(address.value_or("::"))) {
  if (!socket_ && !address) socket_ = listen_at("0.0.0.0");
  if (!socket_) {
    throw system_error("listen at " + address.value_or("any address"),
                       "check that address= in the hosts file is one of this host's own");
  }
  keep_to_interface(socket_, interface);
}

std::uint16_t Listener::port() const { return port_of(socket_, ::getsockname); }

void Listener::admit_caller() {
  Descriptor caller{::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)};
  if (!caller && (errno == EMFILE || errno == ENFILE)) {
    throw system_error("accept a connection", "raise the limit on open files (ulimit -n)");
  }
  if (!caller) return;
  if (callers_.size() == most_unknown_callers) callers_.erase(callers_.begin());
  callers_.push_back({std::move(caller), ""});
}

Connection Listener::accept(const std::string& greeting, Seconds patience) {
  for (const Deadline deadline(patience); !deadline.passed();) {
    std::vector<pollfd> watched = {{socket_.get(), POLLIN, 0}};
    for (const Caller& caller : callers_) watched.push_back({caller.socket.get(), POLLIN, 0});
    ::poll(watched.data(), watched.size(), deadline.left_ms());
    admit_caller();
    for (auto caller = callers_.begin(); caller != callers_.end();) {
      const bool is_there = hear_greeting(caller->socket, greeting.size(), caller->said);
      if (is_there && caller->said.size() < greeting.size()) {
        ++caller;
        continue;
      }
      Caller heard = std::move(*caller);
      caller = callers_.erase(caller);
      if (heard.said == greeting) return {std::move(heard.socket), patience};
    }
  }
  throw could_not_run("no connection came within " + format_duration(patience), firewall_advice);
}

}  // namespace shakedown::os
