// Stands in for the CUDA driver, cuBLAS and NVML, by their own headers, with four small GPUs. Their
// clock is made up, so that no speed depends on this machine. It runs the burn's real kernels,
// which the test translates, and refuses memory or a timer of another GPU than the current one.
// STAND_IN_FAULTS lists faults as HOST:GPU:FAULT.

#include <cublas_v2.h>
#include <cuda.h>
#include <nvml.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

#include "kernels.inc"

#undef cuEventElapsedTime

struct CUctx_st {
  int gpu = 0;
};
struct nvmlDevice_st {
  int gpu = 0;
};
struct CUevent_st {
  int gpu = 0;
  double at_ms = -1;
};

namespace {

constexpr int gpus = 4;
constexpr int the_host = -1;
constexpr int nowhere = -2;
constexpr std::size_t memory_bytes = 1 << 20;

std::array<CUctx_st, gpus> contexts{{{0}, {1}, {2}, {3}}};
std::array<nvmlDevice_st, gpus> boards{{{0}, {1}, {2}, {3}}};
std::array<std::size_t, gpus> taken{};
std::array<std::array<bool, gpus>, gpus> reaches{};
// By address: the size and the owner.
std::map<CUdeviceptr, std::pair<std::size_t, int>> regions;
thread_local int current = nowhere;
double clock_ms = 0;
std::atomic<bool> has_worked = false;

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

bool has(int gpu, const std::string& fault) {
  static const char* const faults = std::getenv("STAND_IN_FAULTS");
  static const std::string host = host_name();
  return faults != nullptr &&
         std::strstr(faults, (host + ":" + std::to_string(gpu) + ":" + fault).c_str()) != nullptr;
}

int owner_of(CUdeviceptr address, std::size_t bytes) {
  const auto region = regions.find(address);
  return region != regions.end() && bytes <= region->second.first ? region->second.second : nowhere;
}

CUresult require(bool holds) { return holds ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }

CUdeviceptr take(std::size_t bytes, int owner) {
  const auto address = reinterpret_cast<CUdeviceptr>(std::calloc(bytes, 1));
  regions[address] = {bytes, owner};
  return address;
}

template <typename Status, typename Value>
Status give(Value* place, std::type_identity_t<Value> value) {
  *place = value;
  return Status{};
}

}  // namespace

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char** text) { return give<CUresult>(text, "refused"); }
CUresult cuDriverGetVersion(int* version) {
  return give<CUresult>(version, std::getenv("STAND_IN_CUDA_11") != nullptr ? 11080 : 12080);
}
CUresult cuDeviceGetCount(int* count) { return give<CUresult>(count, gpus); }
CUresult cuDeviceGet(CUdevice* device, int index) { return give<CUresult>(device, index); }
CUresult cuDeviceGetName(char* text, int room, CUdevice) {
  return require(std::snprintf(text, room, "NVIDIA H100 80GB HBM3") > 0);
}
CUresult cuDeviceGetPCIBusId(char* text, int room, CUdevice gpu) {
  return require(std::snprintf(text, room, "0000:1%d:00.0", gpu) > 0);
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  return give<CUresult>(value, attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? 132 : 9);
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return give<CUresult>(bytes, memory_bytes); }
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice gpu) {
  if (has(gpu, "busy")) std::abort();
  return give<CUresult>(context, &contexts.at(gpu));
}
CUresult cuCtxSetCurrent(CUcontext context) { return give<CUresult>(&current, context->gpu); }
CUresult cuCtxEnablePeerAccess(CUcontext other, unsigned) {
  return give<CUresult>(&reaches.at(current).at(other->gpu), true);
}
CUresult cuMemGetInfo(size_t* free, size_t* total) {
  *total = memory_bytes;
  return give<CUresult>(free, memory_bytes - taken.at(current));
}
CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  if ((taken.at(current) += bytes) > memory_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
  return give<CUresult>(address, take(bytes, current));
}
CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  return give<CUresult>(memory, reinterpret_cast<void*>(take(bytes, the_host)));
}
CUresult cuMemsetD8(CUdeviceptr address, unsigned char value, size_t bytes) {
  std::memset(reinterpret_cast<void*>(address), value, bytes);
  return require(owner_of(address, bytes) == current);
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  std::memcpy(to, reinterpret_cast<void*>(from), bytes);
  return require(owner_of(from, bytes) == current);
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream) {
  const int source = owner_of(from, bytes);
  const int target = owner_of(to, bytes);
  double gb_per_s = 1400;
  if (source == the_host || target == the_host) {
    gb_per_s = has(current, "narrow") ? 26 : 52;
  } else if (source != target) {
    const bool is_slow = has(source, "nvlink") || has(target, "nvlink");
    gb_per_s = !reaches.at(source).at(target) ? 20 : is_slow ? 185 : 370;
  }
  clock_ms += static_cast<double>(bytes) / gb_per_s / 1e6;
  std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes);
  return require(source != nowhere && target != nowhere &&
                 (source == current || target == current));
}
CUresult cuStreamSynchronize(CUstream) {
  ::usleep(1000);
  return has_worked && has(current, "crash") ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
}
CUresult cuEventCreate(CUevent* event, unsigned) {
  return give<CUresult>(event, new CUevent_st{current});
}
CUresult cuEventRecord(CUevent event, CUstream) {
  event->at_ms = clock_ms;
  return require(event->gpu == current);
}
extern "C" CUresult cuEventElapsedTime(float* ms, CUevent start, CUevent end) {
  *ms = static_cast<float>(end->at_ms - start->at_ms);
  return require(start->at_ms >= 0 && *ms > 0);
}
CUresult cuModuleLoadData(CUmodule*, const void* text) {
  return require(std::strstr(static_cast<const char*>(text), ".entry inspect") != nullptr);
}
CUresult cuModuleGetFunction(CUfunction* kernel, CUmodule, const char* name) {
  return give<CUresult>(kernel, reinterpret_cast<CUfunction>(kernels.at(name)));
}
CUresult cuLaunchKernel(CUfunction kernel, unsigned blocks, unsigned, unsigned, unsigned threads,
                        unsigned, unsigned, unsigned, CUstream, void** parameters, void**) {
  const auto base = *static_cast<CUdeviceptr*>(parameters[0]);
  const auto words = *static_cast<std::uint64_t*>(parameters[1]);
  if (owner_of(base, 8 * words) != current) return CUDA_ERROR_INVALID_VALUE;
  // Fewer, so that each thread has several words, as on a large GPU.
  blocks = std::min(blocks, 3U);
  for (unsigned i = 0; i < blocks * threads; ++i) {
    reinterpret_cast<Kernel>(kernel)(parameters, {i % threads, threads, i / threads, blocks});
  }
  if (words > 5000 && has(current, "stuck")) reinterpret_cast<std::uint64_t*>(base)[5000] |= 4;
  return CUDA_SUCCESS;
}
// Only the collectives call these.
CUresult cuMemFree(CUdeviceptr) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuMemcpyHtoD(CUdeviceptr, const void*, size_t) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuStreamCreate(CUstream*, unsigned) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuLaunchHostFunc(CUstream, CUhostFn, void*) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuEventQuery(CUevent) { return CUDA_ERROR_NOT_SUPPORTED; }

cublasStatus_t cublasGetProperty(libraryPropertyType type, int* value) {
  return give<cublasStatus_t>(value, type == MAJOR_VERSION ? 12 : 8);
}
cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return give<cublasStatus_t>(handle, reinterpret_cast<cublasHandle_t>(&contexts.at(current)));
}
cublasStatus_t cublasSetWorkspace(cublasHandle_t, void*, size_t) { return CUBLAS_STATUS_SUCCESS; }
// No true product, but one that depends on every bit of both operands.
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t, cublasOperation_t, int m,
                            int n, int k, const void*, const void* a, cudaDataType type, int,
                            const void* b, cudaDataType, int, const void*, void* c, cudaDataType,
                            int, cublasComputeType_t, cublasGemmAlgo_t) {
  const auto numbers = static_cast<std::size_t>(m) * n;
  for (const void* matrix : {a, b, static_cast<const void*>(c)}) {
    if (owner_of(reinterpret_cast<CUdeviceptr>(matrix), 2 * numbers) != current ||
        reinterpret_cast<CUcontext>(handle)->gpu != current || type != CUDA_R_16BF) {
      return CUBLAS_STATUS_INVALID_VALUE;
    }
  }
  auto* product = static_cast<std::uint64_t*>(c);
  for (std::size_t i = 0; i < numbers / 4; ++i) {
    product[i] = static_cast<const std::uint64_t*>(a)[i] - static_cast<const std::uint64_t*>(b)[i];
  }
  // The same bit every time, so that only the others can tell.
  if (has(current, "flip")) product[numbers / 4 - 1] ^= std::uint64_t{1} << 63;
  clock_ms += 2.0 * m * n * k / (has(current, "slow") ? 620e9 : 730e9);
  has_worked = true;
  return CUBLAS_STATUS_SUCCESS;
}

using Nvml = nvmlReturn_t;
Nvml nvmlInit_v2() { return NVML_SUCCESS; }
Nvml nvmlDeviceGetHandleByPciBusId_v2(const char* address, nvmlDevice_t* board) {
  return give<Nvml>(board, &boards.at(address[6] - '0'));
}
Nvml nvmlDeviceGetUUID(nvmlDevice_t board, char* text, unsigned room) {
  std::snprintf(text, room, "GPU-%s-%d", host_name().c_str(), board->gpu);
  return NVML_SUCCESS;
}
Nvml nvmlDeviceGetSerial(nvmlDevice_t, char*, unsigned) { return NVML_ERROR_NOT_SUPPORTED; }
Nvml nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t board, unsigned*, nvmlProcessInfo_t*) {
  return has(board->gpu, "busy") ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}
Nvml nvmlDeviceGetTemperature(nvmlDevice_t, nvmlTemperatureSensors_t, unsigned* degrees) {
  return give<Nvml>(degrees, 71);
}
Nvml nvmlDeviceGetPowerUsage(nvmlDevice_t, unsigned* power) { return give<Nvml>(power, 698000); }
Nvml nvmlDeviceGetClockInfo(nvmlDevice_t, nvmlClockType_t, unsigned* mhz) {
  return give<Nvml>(mhz, 1410);
}
// As in drivers before 535, which lack the later name.
Nvml nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t board, unsigned long long* reasons) {
  return give<Nvml>(reasons, has(board->gpu, "hot") ? nvmlClocksThrottleReasonHwThermalSlowdown
                                                    : nvmlClocksEventReasonSwPowerCap);
}
Nvml nvmlDeviceGetTotalEccErrors(nvmlDevice_t board, nvmlMemoryErrorType_t type,
                                 nvmlEccCounterType_t, unsigned long long* count) {
  const bool is_new = has_worked && has(board->gpu, "ecc");
  return give<Nvml>(count, type == NVML_MEMORY_ERROR_TYPE_CORRECTED ? 5 : is_new ? 1 : 0);
}
Nvml nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t, unsigned* generation) {
  return give<Nvml>(generation, has_worked ? 5 : 1);
}
Nvml nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t board, unsigned* lanes) {
  return give<Nvml>(lanes, has(board->gpu, "narrow") ? 8 : 16);
}
Nvml nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t, unsigned* generation) {
  return give<Nvml>(generation, 5);
}
Nvml nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t, unsigned* lanes) { return give<Nvml>(lanes, 16); }
