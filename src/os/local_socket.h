#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

#include "os/descriptor.h"

// Unix sockets between one user's processes on one machine. A name that is no absolute path is
// abstract, and leaves no file behind.
namespace shakedown::os {

// Not open, with errno set, if the name is taken.
Descriptor listen_locally(const std::string& name);
// Not open unless the other end belongs to this user, or to a file that this user may write.
Descriptor connect_locally(const std::string& name);
Descriptor accept_locally(const Descriptor& listener);
std::array<Descriptor, 2> local_socket_pair();

constexpr std::size_t most_descriptors_in_a_parcel = 7;

struct Parcel {
  int number = 0;
  int detail = 0;
  // Those that did not come are not open.
  std::array<Descriptor, most_descriptors_in_a_parcel> descriptors;
};

// Neither allocates, so both are safe after a fork.
bool send_parcel(const Descriptor& socket, int number, int detail = 0,
                 std::span<const int> descriptors = {});
// Nothing once the other end is gone.
std::optional<Parcel> receive_parcel(const Descriptor& socket);

}  // namespace shakedown::os
