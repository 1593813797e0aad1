#pragma once

#include <array>
#include <optional>
#include <string>

#include "os/descriptor.h"

// Unix sockets between one user's processes on one machine. Their names are abstract, so they
// leave no file behind.
namespace shakedown::os {

// Not open if the name is taken.
Descriptor listen_locally(const std::string& name);
// Not open unless the other end belongs to this user.
Descriptor connect_locally(const std::string& name);
Descriptor accept_locally(const Descriptor& listener);
std::array<Descriptor, 2> local_socket_pair();

// A number, and up to two descriptors.
struct Parcel {
  int number = 0;
  std::array<Descriptor, 2> descriptors;
};

// Neither allocates, so both are safe after a fork.
bool send_parcel(const Descriptor& socket, int number, int first = -1, int second = -1);
// Nothing once the other end is gone.
std::optional<Parcel> receive_parcel(const Descriptor& socket);

}  // namespace shakedown::os
