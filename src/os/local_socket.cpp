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
  name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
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
  explicit ParcelMessage(int& number) : content{&number, sizeof number} {
    header.msg_iov = &content;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec content;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(2 * sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

Descriptor listen_locally(const std::string& name) {
  Descriptor socket = local_socket_at(name, ::bind);
  return socket && ::listen(socket.get(), SOMAXCONN) == 0 ? std::move(socket) : Descriptor{};
}

Descriptor connect_locally(const std::string& name) {
  return if_of_own_user(local_socket_at(name, ::connect));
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

bool send_parcel(const Descriptor& socket, int number, int first, int second) {
  ParcelMessage message{number};
  const std::array<int, 2> descriptors{first, second};
  const std::size_t size = sizeof(int) * (first < 0 ? 0 : second < 0 ? 1 : 2);
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(size);
  std::memcpy(CMSG_DATA(rights), descriptors.data(), size);
  message.header.msg_controllen = size == 0 ? 0 : CMSG_SPACE(size);
  return ::sendmsg(socket.get(), &message.header, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

std::optional<Parcel> receive_parcel(const Descriptor& socket) {
  Parcel parcel;
  ParcelMessage message{parcel.number};
  ssize_t count = 0;
  do {
    count = ::recvmsg(socket.get(), &message.header, MSG_CMSG_CLOEXEC);
  } while (count < 0 && errno == EINTR);
  if (count <= 0) return std::nullopt;
  std::array<int, 2> descriptors{-1, -1};
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message.header)) {
    std::memcpy(descriptors.data(), CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
  }
  parcel.descriptors = {Descriptor{descriptors[0]}, Descriptor{descriptors[1]}};
  return parcel;
}

}  // namespace shakedown::os
