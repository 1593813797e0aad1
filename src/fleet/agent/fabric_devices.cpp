#include "fleet/agent/fabric_devices.h"

#include <filesystem>

#include "core/json.h"

namespace shakedown::agent {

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

}  // namespace shakedown::agent
