// Compiles only if what shakedown declares of NCCL is what its own header says. The burn's
// declarations.cpp does the same for the CUDA driver.

#include <cuda.h>
#include <nccl.h>

#include <cstddef>

#include "collective/nccl/api.h"
#include "real_types.h"

namespace gpu = shakedown::collective::gpu;

STANDS_FOR(gpu::Stream, CUstream)
STANDS_FOR(gpu::Comm, ncclComm_t)
STANDS_FOR(gpu::UniqueId, ncclUniqueId)
STANDS_FOR(gpu::Config, ncclConfig_t)

#define SAME_IN_NCCL(name, symbol, ...) SAME_TYPE(gpu::Nccl::name, symbol)
SHAKEDOWN_NCCL_FUNCTIONS(SAME_IN_NCCL)
SAME_TYPE(gpu::Nccl::error_text, ncclGetErrorString)
SAME_TYPE(gpu::Nccl::last_error, ncclGetLastError)

static_assert(gpu::success == ncclSuccess);
static_assert(gpu::nccl_system_error == ncclSystemError);
static_assert(gpu::nccl_remote_error == ncclRemoteError);
static_assert(gpu::nccl_in_progress == ncclInProgress);
static_assert(gpu::nccl_uint8 == ncclUint8 && gpu::nccl_uint64 == ncclUint64);
static_assert(gpu::nccl_float32 == ncclFloat32 && gpu::nccl_float64 == ncclFloat64);
static_assert(gpu::nccl_sum == ncclSum && gpu::nccl_max == ncclMax);
static_assert(gpu::oldest_nccl_version == NCCL_VERSION(2, 14, 0));
static_assert(sizeof(gpu::UniqueId) == sizeof(ncclUniqueId));
static_assert(alignof(gpu::UniqueId) == alignof(ncclUniqueId));

constexpr gpu::Config ours;
constexpr ncclConfig_t real = NCCL_CONFIG_INITIALIZER;
#define SAME_PLACE(our_name, real_name)                                                \
  static_assert(offsetof(gpu::Config, our_name) == offsetof(ncclConfig_t, real_name)); \
  static_assert(std::is_same_v<decltype(ours.our_name), decltype(real.real_name)>);
#define SAME_DEFAULT(our_name, real_name) \
  SAME_PLACE(our_name, real_name) static_assert(ours.our_name == real.real_name);
SAME_PLACE(size, size)
SAME_DEFAULT(magic, magic)
SAME_PLACE(version, version)
SAME_PLACE(blocking, blocking)
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 17, 0)
SAME_DEFAULT(cga_cluster_size, cgaClusterSize)
SAME_DEFAULT(min_ctas, minCTAs)
SAME_DEFAULT(max_ctas, maxCTAs)
SAME_DEFAULT(net_name, netName)
#endif
static_assert(ours.version == NCCL_VERSION(2, 17, 0));
static_assert(ours.size == offsetof(gpu::Config, net_name) + sizeof ours.net_name);
