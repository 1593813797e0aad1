#include "os/tcp_counts.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <set>

#include "core/text.h"
#include "os/files.h"
#include "os/own_addresses.h"

namespace shakedown::os {
namespace {

Error cannot_count_sockets() {
  return system_error("read the kernel's socket counts", "use a kernel with CONFIG_INET_TCP_DIAG");
}

// An older kernel's struct is shorter; its missing members stay 0.
template <typename Struct>
Struct struct_in(std::string_view bytes) {
  Struct value{};
  std::memcpy(&value, bytes.data(), std::min(bytes.size(), sizeof value));
  return value;
}

std::string_view after_aligned(std::string_view bytes, std::size_t length) {
  return bytes.substr(std::min(bytes.size(), (length + 3) & ~std::size_t{3}));
}

std::string address_text(int family, const void* address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(family, address, text.data(), text.size());
  const std::string_view written = text.data();
  const bool is_mapped_ipv4 = written.starts_with("::ffff:") && contains(written, ".");
  return std::string(written.substr(is_mapped_ipv4 ? 7 : 0));
}

void add_socket_counts(std::string_view message, std::vector<SocketCounts>& sockets) {
  const auto socket = struct_in<inet_diag_msg>(message);
  for (std::string_view rest = after_aligned(message, sizeof socket); !rest.empty();) {
    const auto attribute = struct_in<nlattr>(rest);
    if (attribute.nla_len < sizeof attribute || attribute.nla_len > rest.size()) return;
    if (attribute.nla_type == INET_DIAG_INFO) {
      const auto info =
          struct_in<tcp_info>(rest.substr(0, attribute.nla_len).substr(sizeof attribute));
      sockets.push_back(
          {std::uint64_t{socket.id.idiag_cookie[1]} << 32 | socket.id.idiag_cookie[0],
           address_text(socket.idiag_family, socket.id.idiag_dst), ntohs(socket.id.idiag_dport),
           ntohs(socket.id.idiag_sport), info.tcpi_bytes_sent, info.tcpi_bytes_retrans,
           info.tcpi_bytes_received, info.tcpi_segs_out, info.tcpi_last_data_recv,
           socket.idiag_inode, address_text(socket.idiag_family, socket.id.idiag_src),
           socket.id.idiag_dport == 0, std::max(info.tcpi_retransmits, info.tcpi_probes)});
    }
    rest = after_aligned(rest, attribute.nla_len);
  }
}

// False after the last message, or when none is waiting.
bool receive_socket_counts(int fd, int flags, std::vector<SocketCounts>& sockets) {
  std::array<char, 65536> buffer;
  const ssize_t size = ::recv(fd, buffer.data(), buffer.size(), flags);
  if (size <= 0) return size < 0 && (errno == EINTR || errno == ENOBUFS);
  for (std::string_view rest(buffer.data(), static_cast<std::size_t>(size)); !rest.empty();) {
    const auto header = struct_in<nlmsghdr>(rest);
    if (header.nlmsg_type != SOCK_DIAG_BY_FAMILY || header.nlmsg_len < sizeof header) return false;
    add_socket_counts(rest.substr(0, header.nlmsg_len).substr(sizeof header), sockets);
    rest = after_aligned(rest, header.nlmsg_len);
  }
  return true;
}

Descriptor open_diagnostics_socket() {
  Descriptor socket{::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)};
  if (!socket) throw cannot_count_sockets();
  const timeval patience{.tv_sec = 5};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  return socket;
}

std::uint64_t bytes_sent_by(const std::set<std::string, std::less<>>& interfaces) {
  const std::string table = read_file("/proc/net/dev").value_or("");
  std::uint64_t sent = 0;
  for (const std::string_view line : split(table, '\n')) {
    const std::vector<std::string_view> parts = split(line, ':');
    if (parts.size() != 2 || !interfaces.contains(trim(parts[0]))) continue;
    const std::vector<std::string_view> counts = split_words(parts[1]);
    if (counts.size() > 8) sent += parse_integer(counts[8]).value_or(0);
  }
  return sent;
}

}  // namespace

std::vector<SocketCounts> open_tcp_sockets() {
  std::vector<SocketCounts> sockets;
  for (const std::uint8_t family : {AF_INET, AF_INET6}) {
    struct {
      nlmsghdr header;
      inet_diag_req_v2 request;
    } message{{sizeof message, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
              {.sdiag_family = family,
               .sdiag_protocol = IPPROTO_TCP,
               .idiag_ext = 1 << (INET_DIAG_INFO - 1),
               .idiag_states = ~0U}};
    const Descriptor socket = open_diagnostics_socket();
    if (::send(socket.get(), &message, sizeof message, 0) < 0) throw cannot_count_sockets();
    while (receive_socket_counts(socket.get(), 0, sockets)) {
    }
  }
  return sockets;
}

ClosedTcpSockets::ClosedTcpSockets() : socket_(open_diagnostics_socket()) {
  const int room = 8 << 20;
  ::setsockopt(fd(), SOL_SOCKET, SO_RCVBUF, &room, sizeof room);
  const sockaddr_nl groups{
      .nl_family = AF_NETLINK,
      .nl_groups = 1 << (SKNLGRP_INET_TCP_DESTROY - 1) | 1 << (SKNLGRP_INET6_TCP_DESTROY - 1)};
  if (::bind(fd(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups) != 0) socket_.close();
}

std::vector<SocketCounts> ClosedTcpSockets::take() const {
  std::vector<SocketCounts> sockets;
  while (socket_ && receive_socket_counts(fd(), MSG_DONTWAIT, sockets)) {
  }
  return sockets;
}

Interfaces own_interfaces() {
  Interfaces found;
  std::set<std::string, std::less<>> names;
  for (const OwnAddress& own : list_own_addresses(true)) {
    found.addresses.push_back(own.text.substr(0, own.text.find('%')));
    if (!own.is_loopback) names.insert(own.interface);
  }
  found.sent_bytes = bytes_sent_by(names);
  return found;
}

}  // namespace shakedown::os
