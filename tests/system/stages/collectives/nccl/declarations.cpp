// Compiles only if what shakedown declares of CUDA and NCCL is what their own headers say.

#include <cuda.h>
#include <nccl.h>

#include <cstddef>
#include <string_view>
#include <type_traits>

#include "collective/nccl/api.h"

namespace gpu = shakedown::collective::gpu;

// A real type in our terms. Any type that is not listed must be the very same.
template <typename T>
struct Ours : std::conditional<std::is_enum_v<T> && sizeof(T) == sizeof(int), int, T> {};
template <typename T>
struct Ours<T*> : std::add_pointer<typename Ours<T>::type> {};
template <typename Returned, typename... Parameters>
struct Ours<Returned(Parameters...)>
    : std::type_identity<typename Ours<Returned>::type(typename Ours<Parameters>::type...)> {};
#define STANDS_FOR(ours, real) \
  template <>                  \
  struct Ours<real> : std::type_identity<ours> {};
STANDS_FOR(void, void)
STANDS_FOR(const void, const void)
STANDS_FOR(gpu::Context, CUcontext)
STANDS_FOR(gpu::Stream, CUstream)
STANDS_FOR(gpu::Event, CUevent)
STANDS_FOR(gpu::Comm, ncclComm_t)
STANDS_FOR(gpu::UniqueId, ncclUniqueId)
STANDS_FOR(gpu::Config, ncclConfig_t)

#define SAME_TYPE(ours, real) \
  static_assert(std::is_same_v<decltype(ours), Ours<decltype(&real)>::type>);
#define SAME_IN_CUDA(name, symbol, ...) SAME_TYPE(gpu::Cuda::name, symbol)
#define SAME_IN_NCCL(name, symbol, ...) SAME_TYPE(gpu::Nccl::name, symbol)
SHAKEDOWN_CUDA_FUNCTIONS(SAME_IN_CUDA)
SHAKEDOWN_NCCL_FUNCTIONS(SAME_IN_NCCL)
SAME_TYPE(gpu::Nccl::error_text, ncclGetErrorString)
SAME_TYPE(gpu::Nccl::last_error, ncclGetLastError)

// cuda.h sends a name on to a later symbol where the first has other parameters. The exception,
// since CUDA 12.8, has the same ones, and older drivers know only the first.
#define SPELLED(name) std::string_view(#name)
#define IS_CURRENT(name, symbol, ...) \
  static_assert(SPELLED(symbol) == #symbol || std::string_view(#symbol) == "cuEventElapsedTime");
SHAKEDOWN_CUDA_FUNCTIONS(IS_CURRENT)

static_assert(gpu::success == CUDA_SUCCESS && gpu::success == ncclSuccess);
static_assert(gpu::cuda_out_of_memory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(gpu::cuda_not_ready == CUDA_ERROR_NOT_READY);
static_assert(CU_STREAM_DEFAULT == 0 && CU_EVENT_DEFAULT == 0);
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
