#pragma once

#include <array>
#include <climits>
#include <cstddef>

// The parts of the CUDA driver and of NCCL that we call, declared here so that shakedown builds
// without either. tests/system/stages/collectives/nccl/declarations.cpp holds them against the
// real headers.
namespace shakedown::collective::gpu {

using Result = int;
using DevicePointer = unsigned long long;
using Context = struct OpaqueContext*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Comm = struct OpaqueComm*;
using HostFunction = void (*)(void*);

constexpr Result success = 0;
constexpr Result cuda_out_of_memory = 2;
constexpr Result cuda_not_ready = 600;
constexpr Result nccl_system_error = 2;
constexpr Result nccl_remote_error = 6;
constexpr Result nccl_in_progress = 7;

constexpr int nccl_uint8 = 1;
constexpr int nccl_uint64 = 5;
constexpr int nccl_float32 = 7;
constexpr int nccl_float64 = 8;
constexpr int nccl_sum = 0;
constexpr int nccl_max = 2;

// The first release with communicators that do not block.
constexpr int oldest_nccl_version = 21400;

struct UniqueId {
  std::array<unsigned char, 128> bytes;
};

// As in NCCL 2.17. Every release copies `size` bytes, or its own size if less, over its defaults.
// The struct must end without padding, which a later release would read as a member.
struct Config {
  std::size_t size = sizeof(Config);
  unsigned magic = 0xcafebeef;
  unsigned version = 21700;
  int blocking = 0;
  int cga_cluster_size = INT_MIN;
  int min_ctas = INT_MIN;
  int max_ctas = INT_MIN;
  const char* net_name = nullptr;
};

// Our name, the symbol, the parameters. A symbol without its _v2 would be the 32-bit one of 2010.
#define SHAKEDOWN_CUDA_FUNCTIONS(X)                                           \
  X(init, cuInit, unsigned)                                                   \
  X(error_text, cuGetErrorString, Result, const char**)                       \
  X(device_count, cuDeviceGetCount, int*)                                     \
  X(device, cuDeviceGet, int*, int)                                           \
  X(retain_primary_context, cuDevicePrimaryCtxRetain, Context*, int)          \
  X(set_context, cuCtxSetCurrent, Context)                                    \
  X(allocate, cuMemAlloc_v2, DevicePointer*, std::size_t)                     \
  X(release, cuMemFree_v2, DevicePointer)                                     \
  X(copy_to_device, cuMemcpyHtoD_v2, DevicePointer, const void*, std::size_t) \
  X(copy_to_host, cuMemcpyDtoH_v2, void*, DevicePointer, std::size_t)         \
  X(fill, cuMemsetD8_v2, DevicePointer, unsigned char, std::size_t)           \
  X(create_stream, cuStreamCreate, Stream*, unsigned)                         \
  X(call_on_host, cuLaunchHostFunc, Stream, HostFunction, void*)              \
  X(create_event, cuEventCreate, Event*, unsigned)                            \
  X(record_event, cuEventRecord, Event, Stream)                               \
  X(query_event, cuEventQuery, Event)                                         \
  X(elapsed_ms, cuEventElapsedTime, float*, Event, Event)

#define SHAKEDOWN_NCCL_FUNCTIONS(X)                                                             \
  X(version, ncclGetVersion, int*)                                                              \
  X(unique_id, ncclGetUniqueId, UniqueId*)                                                      \
  X(init_rank, ncclCommInitRankConfig, Comm*, int, UniqueId, int, Config*)                      \
  X(state, ncclCommGetAsyncError, Comm, Result*)                                                \
  X(abort, ncclCommAbort, Comm)                                                                 \
  X(finalize, ncclCommFinalize, Comm)                                                           \
  X(destroy, ncclCommDestroy, Comm)                                                             \
  X(all_reduce, ncclAllReduce, const void*, void*, std::size_t, int, int, Comm, Stream)         \
  X(all_gather, ncclAllGather, const void*, void*, std::size_t, int, Comm, Stream)              \
  X(reduce_scatter, ncclReduceScatter, const void*, void*, std::size_t, int, int, Comm, Stream) \
  X(send, ncclSend, const void*, std::size_t, int, int, Comm, Stream)                           \
  X(receive, ncclRecv, void*, std::size_t, int, int, Comm, Stream)                              \
  X(group_start, ncclGroupStart, void)                                                          \
  X(group_end, ncclGroupEnd, void)

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SHAKEDOWN_DECLARE_FUNCTION(name, symbol, ...) Result (*name)(__VA_ARGS__) = nullptr;

struct Cuda {
  SHAKEDOWN_CUDA_FUNCTIONS(SHAKEDOWN_DECLARE_FUNCTION)
};

struct Nccl {
  SHAKEDOWN_NCCL_FUNCTIONS(SHAKEDOWN_DECLARE_FUNCTION)
  const char* (*error_text)(Result) = nullptr;
  const char* (*last_error)(Comm) = nullptr;
};

}  // namespace shakedown::collective::gpu
