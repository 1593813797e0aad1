#include "os/local_socket.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace shakedown::os {
namespace {

constexpr int local_socket_type = SOCK_SEQPACKET | SOCK_CLOEXEC;

template <typename Call>
Descriptor local_socket_at(const std::string& name, const Call& call) {
  Descriptor socket{::socket(AF_UNIX, local_socket_type, 0)};
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(address.sun_path + (name.starts_with('/') ? 0 : 1), sizeof address.sun_path - 1);
  if (call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return {};
  }
  return socket;
}

Descriptor if_of_own_user(Descriptor socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  const bool is_known = ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
  return is_known && peer.uid == ::geteuid() ? std::move(socket) : Descriptor{};
}

struct ParcelMessage {
  std::array<int, 2> numbers{};
  iovec content{numbers.data(), sizeof numbers};
  alignas(
      cmsghdr) std::array<char, CMSG_SPACE(most_descriptors_in_a_parcel * sizeof(int))> control{};
  msghdr header{.msg_iov = &content,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

}  // namespace

Descriptor listen_locally(const std::string& name) {
  Descriptor socket = local_socket_at(name, ::bind);
  return socket && ::listen(socket.get(), SOMAXCONN) == 0 ? std::move(socket) : Descriptor{};
}

Descriptor connect_locally(const std::string& name) {
  Descriptor socket = local_socket_at(name, ::connect);
  return name.starts_with('/') ? std::move(socket) : if_of_own_user(std::move(socket));
}

Descriptor accept_locally(const Descriptor& listener) {
  return if_of_own_user(Descriptor{::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)});
}

std::array<Descriptor, 2> local_socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, local_socket_type, 0, ends.data()) != 0) {
    throw system_error("open a socket", "raise the limit on open files (ulimit -n)");
  }
  return {Descriptor{ends[0]}, Descriptor{ends[1]}};
}

bool send_parcel(const Descriptor& socket, int number, int detail,
                 std::span<const int> descriptors) {
  ParcelMessage message{{number, detail}};
  message.header.msg_controllen = descriptors.empty() ? 0 : CMSG_SPACE(descriptors.size_bytes());
  if (cmsghdr* rights = CMSG_FIRSTHDR(&message.header)) {
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  return ::sendmsg(socket.get(), &message.header, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

std::optional<Parcel> receive_parcel(const Descriptor& socket) {
  ParcelMessage message;
  ssize_t count = 0;
  // A peer that left parcels unread causes one ECONNRESET, ahead of what it sent.
  do {
    count = ::recvmsg(socket.get(), &message.header, MSG_CMSG_CLOEXEC);
  } while (count < 0 && (errno == EINTR || errno == ECONNRESET));
  if (count <= 0) return std::nullopt;
  Parcel parcel{message.numbers[0], message.numbers[1]};
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message.header)) {
    std::array<int, most_descriptors_in_a_parcel> given{};
    const std::size_t size = std::min(rights->cmsg_len - CMSG_LEN(0), sizeof given);
    std::memcpy(given.data(), CMSG_DATA(rights), size);
    for (std::size_t i = 0; i < size / sizeof(int); ++i)
      parcel.descriptors[i] = Descriptor{given[i]};
  }
  return parcel;
}

}  // namespace shakedown::os
