#pragma once

#include <cstddef>

#include "collective/nccl/api.h"

// What the burn calls of the CUDA driver, cuBLAS and NVML, beyond what the collectives do.
// tests/system/stages/burn/declarations.cpp holds it against the real headers.
namespace shakedown::burn::api {

using collective::gpu::Context;
using collective::gpu::DevicePointer;
using collective::gpu::Event;
using collective::gpu::Result;
using collective::gpu::Stream;
using collective::gpu::success;
using Module = struct OpaqueModule*;
using Kernel = struct OpaqueKernel*;
using Blas = struct OpaqueBlas*;
using Board = struct OpaqueBoard*;

constexpr int multiprocessor_count = 16;
constexpr int capability_major = 75;
constexpr unsigned host_memory_for_all_contexts = 1;

constexpr Result cuda_ecc_uncorrectable = 214;
constexpr Result cuda_nvlink_uncorrectable = 220;
constexpr Result cuda_illegal_address = 700;
constexpr Result cuda_launch_timeout = 702;
constexpr Result cuda_hardware_stack_error = 714;
constexpr Result cuda_launch_failed = 719;
constexpr Result cuda_unknown = 999;

constexpr Result blas_execution_failed = 13;
constexpr int blas_as_it_is = 0;
constexpr int blas_transposed = 1;
constexpr int blas_fp16 = 2;
constexpr int blas_bf16 = 14;
constexpr int blas_compute_fp32 = 68;
constexpr int blas_default_algorithm = -1;
constexpr int major_version = 0;
constexpr int minor_version = 1;
constexpr int patch_level = 2;

constexpr Result nvml_insufficient_size = 7;
constexpr int nvml_gpu_sensor = 0;
constexpr int nvml_sm_clock = 1;
constexpr int nvml_corrected = 0;
constexpr int nvml_uncorrected = 1;
constexpr int nvml_since_driver_loaded = 0;
constexpr unsigned nvml_mig_enabled = 1;
constexpr unsigned long long nvml_hardware_slowdown = 0x8;
constexpr unsigned long long nvml_software_thermal = 0x20;
constexpr unsigned long long nvml_hardware_thermal = 0x40;
constexpr unsigned long long nvml_power_brake = 0x80;

struct BoardMemory {
  unsigned long long total = 0;
  unsigned long long free = 0;
  unsigned long long used = 0;
};
// Only counted, so its members do not matter.
struct BoardProcess;

// Our name, the symbol, the parameters.
#define SHAKEDOWN_BURN_CUDA_FUNCTIONS(X)                                                        \
  X(driver_version, cuDriverGetVersion, int*)                                                   \
  X(device_name, cuDeviceGetName, char*, int, int)                                              \
  X(pci_address, cuDeviceGetPCIBusId, char*, int, int)                                          \
  X(attribute, cuDeviceGetAttribute, int*, int, int)                                            \
  X(total_memory, cuDeviceTotalMem_v2, std::size_t*, int)                                       \
  X(free_memory, cuMemGetInfo_v2, std::size_t*, std::size_t*)                                   \
  X(allocate_on_host, cuMemHostAlloc, void**, std::size_t, unsigned)                            \
  X(enable_peer, cuCtxEnablePeerAccess, Context, unsigned)                                      \
  X(copy, cuMemcpyAsync, DevicePointer, DevicePointer, std::size_t, Stream)                     \
  X(wait, cuStreamSynchronize, Stream)                                                          \
  X(load_module, cuModuleLoadData, Module*, const void*)                                        \
  X(find_kernel, cuModuleGetFunction, Kernel*, Module, const char*)                             \
  X(launch, cuLaunchKernel, Kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Stream, void**, void**)

#define SHAKEDOWN_CUBLAS_FUNCTIONS(X)                                                          \
  X(property, cublasGetProperty, int, int*)                                                    \
  X(create, cublasCreate_v2, Blas*)                                                            \
  X(set_workspace, cublasSetWorkspace_v2, Blas, void*, std::size_t)                            \
  X(multiply, cublasGemmEx, Blas, int, int, int, int, int, const void*, const void*, int, int, \
    const void*, int, int, const void*, void*, int, int, int, int)

#define SHAKEDOWN_NVML_FUNCTIONS(X)                                                              \
  X(init, nvmlInit_v2, void)                                                                     \
  X(board, nvmlDeviceGetHandleByPciBusId_v2, const char*, Board*)                                \
  X(uuid, nvmlDeviceGetUUID, Board, char*, unsigned)                                             \
  X(serial, nvmlDeviceGetSerial, Board, char*, unsigned)                                         \
  X(mig_mode, nvmlDeviceGetMigMode, Board, unsigned*, unsigned*)                                 \
  X(processes, nvmlDeviceGetComputeRunningProcesses_v3, Board, unsigned*, BoardProcess*)         \
  X(memory, nvmlDeviceGetMemoryInfo, Board, BoardMemory*)                                        \
  X(move_near, nvmlDeviceSetCpuAffinity, Board)                                                  \
  X(temperature, nvmlDeviceGetTemperature, Board, int, unsigned*)                                \
  X(milliwatts, nvmlDeviceGetPowerUsage, Board, unsigned*)                                       \
  X(clock, nvmlDeviceGetClockInfo, Board, int, unsigned*)                                        \
  X(clock_reasons, nvmlDeviceGetCurrentClocksEventReasons, Board, unsigned long long*)           \
  X(older_clock_reasons, nvmlDeviceGetCurrentClocksThrottleReasons, Board, unsigned long long*)  \
  X(ecc_errors, nvmlDeviceGetTotalEccErrors, Board, int, int, unsigned long long*)               \
  X(remapped_rows, nvmlDeviceGetRemappedRows, Board, unsigned*, unsigned*, unsigned*, unsigned*) \
  X(pcie_replays, nvmlDeviceGetPcieReplayCounter, Board, unsigned*)                              \
  X(pcie_generation, nvmlDeviceGetCurrPcieLinkGeneration, Board, unsigned*)                      \
  X(pcie_width, nvmlDeviceGetCurrPcieLinkWidth, Board, unsigned*)                                \
  X(full_pcie_generation, nvmlDeviceGetMaxPcieLinkGeneration, Board, unsigned*)                  \
  X(full_pcie_width, nvmlDeviceGetMaxPcieLinkWidth, Board, unsigned*)

struct Driver : collective::gpu::Cuda {
  SHAKEDOWN_BURN_CUDA_FUNCTIONS(SHAKEDOWN_DECLARE_FUNCTION)
};

struct Cublas {
  SHAKEDOWN_CUBLAS_FUNCTIONS(SHAKEDOWN_DECLARE_FUNCTION)
};

// Any of these is null where the driver is too old or too new to have it.
struct Nvml {
  SHAKEDOWN_NVML_FUNCTIONS(SHAKEDOWN_DECLARE_FUNCTION)
};

}  // namespace shakedown::burn::api
