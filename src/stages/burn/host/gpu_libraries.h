#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "stages/burn/host/device.h"
#include "stages/burn/host/gpu_api.h"

// Each of these throws, with what is missing, unless its library loads.
namespace shakedown::burn {

// Loaded and started at the first call.
const api::Driver& cuda_driver();
// Throws a DeviceError where the GPU may be at fault.
void check_cuda(api::Result result, std::string_view doing);
void check_cublas(api::Result result, std::string_view doing);

// The file of the job's own cuBLAS, or else of any other that the driver can run.
std::string find_cublas();
api::Cublas load_cublas(const std::string& file);

// What NVML knows of one GPU.
class GpuBoard {
 public:
  explicit GpuBoard(const std::string& pci_address);

  std::string uuid() const;
  std::string serial() const;
  std::optional<std::string> why_not_to_burn() const;
  // Moves this thread to the cores next to the GPU, so that the memory it takes is there too.
  void move_near() const;
  Sensors read_sensors() const;
  ErrorCounts count_errors() const;

 private:
  api::Board board_ = nullptr;
};

}  // namespace shakedown::burn
