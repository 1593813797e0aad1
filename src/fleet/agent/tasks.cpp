#include "fleet/agent/tasks.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <filesystem>
#include <random>

#include "core/error.h"
#include "core/fields.h"
#include "core/json.h"
#include "fleet/agent/scratch.h"
#include "os/descriptor.h"

namespace shakedown::agent {
namespace {

// A TCP port that nothing on this host uses now, for a job's rendezvous.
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

// Gives {"efa": bool, "rdma": bool, "gpus": bool}: whether this host has such devices.
Json fabric_devices(const Json& /*arguments*/) {
  namespace fs = std::filesystem;
  std::error_code absent;
  bool efa = false;
  bool rdma = false;
  // Device names vary with udev's rules; the driver's does not.
  for (const auto& device : fs::directory_iterator("/sys/class/infiniband", absent)) {
    rdma = true;
    efa = efa || fs::read_symlink(device.path() / "device/driver", absent).filename() == "efa";
  }
  return {{"efa", efa}, {"rdma", rdma}, {"gpus", fs::exists("/dev/nvidiactl", absent)}};
}

}  // namespace

Json run_task(const Tasks& more, const std::string& name, const Json& arguments) {
  static const Tasks own = {{"fabric_devices", fabric_devices},
                            {"find_free_port", find_free_port},
                            {"make_scratch", make_scratch},
                            {"remove_scratch", remove_scratch}};
  if (own.contains(name)) return own.at(name)(arguments);
  if (more.contains(name)) return more.at(name)(arguments);
  throw could_not_run("the agent has no task " + name, "use the same shakedown on every host");
}

}  // namespace shakedown::agent
