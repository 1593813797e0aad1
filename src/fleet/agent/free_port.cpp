#include "fleet/agent/free_port.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <random>

#include "core/json.h"
#include "os/descriptor.h"

namespace shakedown::agent {

Json find_free_port(const Json& /*arguments*/) {
  // Below the ephemeral range, where no outgoing connection takes it before the job does.
  std::uniform_int_distribution<std::uint16_t> ports{20000, 29999};
  std::random_device random;
  for (int attempt = 0; attempt < 100; ++attempt) {
    const std::uint16_t port = ports(random);
    const os::Descriptor trial{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    const sockaddr_in any{.sin_family = AF_INET, .sin_port = htons(port)};
    if (::bind(trial.get(), reinterpret_cast<const sockaddr*>(&any), sizeof any) == 0) return port;
  }
  throw os::system_error("find a free port", "free some ports from 20000 to 29999");
}

}  // namespace shakedown::agent
