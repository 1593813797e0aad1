#pragma once

#include <string>
#include <string_view>

#include "collective/nccl/api.h"
#include "core/error.h"

namespace shakedown::collective::gpu {

// "2.28.9", by the library's own word. It needs no GPU.
std::string version_in_nccl_library(const std::string& file);

// A failure that another rank may have caused.
struct PeerTrouble : Error {
  explicit PeerTrouble(const Error& error) : Error(error) {}
};

// The CUDA driver and NCCL, loaded for as long as the process lives.
class Libraries {
 public:
  // Throws, with what is missing, unless both load and the driver starts.
  Libraries();

  // "NCCL 2.28.9".
  std::string name() const;
  int gpus() const;
  // Makes the GPU's primary context this thread's, which is where NCCL looks for its device.
  void use_gpu(int index) const;
  UniqueId new_id() const;

  // Both throw unless the result is a success, or for NCCL a call that is under way.
  void check_cuda(Result result, std::string_view doing) const;
  void check_nccl(Result result, std::string_view doing) const;

  Cuda cuda;
  Nccl nccl;

 private:
  void load_driver();
  void load_nccl();

  int version_ = 0;
};

}  // namespace shakedown::collective::gpu
