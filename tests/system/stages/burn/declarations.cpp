// Compiles only if what shakedown declares of CUDA, cuBLAS and NVML is what their own headers say.

#include <cublas_v2.h>
#include <cuda.h>
#include <nvml.h>

#include <cstddef>

#include "real_types.h"
#include "stages/burn/host/gpu_api.h"

namespace api = shakedown::burn::api;
namespace gpu = shakedown::collective::gpu;

STANDS_FOR(api::Context, CUcontext)
STANDS_FOR(api::Stream, CUstream)
STANDS_FOR(api::Event, CUevent)
STANDS_FOR(api::Module, CUmodule)
STANDS_FOR(api::Kernel, CUfunction)
STANDS_FOR(api::Blas, cublasHandle_t)
STANDS_FOR(api::Board, nvmlDevice_t)
STANDS_FOR(api::BoardMemory, nvmlMemory_t)
STANDS_FOR(api::BoardProcess, nvmlProcessInfo_t)

// For C++ the header adds an inline overload, which takes the compute type of CUDA 10.
template <typename... Parameters>
struct Exported {
  static auto of(cublasStatus_t (*function)(Parameters...)) { return function; }
};
using Gemm = Exported<cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                      const void*, const void*, cudaDataType, int, const void*, cudaDataType, int,
                      const void*, void*, cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t>;
static_assert(
    std::is_same_v<decltype(api::Cublas::multiply), Ours<decltype(Gemm::of(&cublasGemmEx))>::type>);
SAME_TYPE(api::Cublas::property, cublasGetProperty)
SAME_TYPE(api::Cublas::create, cublasCreate_v2)
SAME_TYPE(api::Cublas::set_workspace, cublasSetWorkspace_v2)
static_assert(sizeof(api::Cublas) == 4 * sizeof(void*), "check the new function here");

#define SAME_IN_CUDA(name, symbol, ...) SAME_TYPE(api::Driver::name, symbol)
#define SAME_IN_NVML(name, symbol, ...) SAME_TYPE(api::Nvml::name, symbol)
SHAKEDOWN_CUDA_FUNCTIONS(SAME_IN_CUDA)
SHAKEDOWN_BURN_CUDA_FUNCTIONS(SAME_IN_CUDA)
SHAKEDOWN_NVML_FUNCTIONS(SAME_IN_NVML)

SHAKEDOWN_CUDA_FUNCTIONS(IS_CURRENT)
SHAKEDOWN_BURN_CUDA_FUNCTIONS(IS_CURRENT)
SHAKEDOWN_CUBLAS_FUNCTIONS(IS_CURRENT)
SHAKEDOWN_NVML_FUNCTIONS(IS_CURRENT)

static_assert(api::success == CUDA_SUCCESS && api::success == CUBLAS_STATUS_SUCCESS &&
              api::success == NVML_SUCCESS);
static_assert(gpu::cuda_out_of_memory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(gpu::cuda_not_ready == CUDA_ERROR_NOT_READY);
static_assert(CU_STREAM_DEFAULT == 0 && CU_EVENT_DEFAULT == 0);
static_assert(api::multiprocessor_count == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(api::capability_major == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(api::host_memory_for_all_contexts == CU_MEMHOSTALLOC_PORTABLE);
static_assert(api::cuda_ecc_uncorrectable == CUDA_ERROR_ECC_UNCORRECTABLE);
static_assert(api::cuda_nvlink_uncorrectable == CUDA_ERROR_NVLINK_UNCORRECTABLE);
static_assert(api::cuda_illegal_address == CUDA_ERROR_ILLEGAL_ADDRESS);
static_assert(api::cuda_launch_timeout == CUDA_ERROR_LAUNCH_TIMEOUT);
static_assert(api::cuda_hardware_stack_error == CUDA_ERROR_HARDWARE_STACK_ERROR);
static_assert(api::cuda_launch_failed == CUDA_ERROR_LAUNCH_FAILED);
static_assert(api::cuda_unknown == CUDA_ERROR_UNKNOWN);

static_assert(api::blas_execution_failed == CUBLAS_STATUS_EXECUTION_FAILED);
static_assert(api::blas_as_it_is == CUBLAS_OP_N && api::blas_transposed == CUBLAS_OP_T);
static_assert(api::blas_fp16 == CUDA_R_16F && api::blas_bf16 == CUDA_R_16BF);
static_assert(api::blas_compute_fp32 == CUBLAS_COMPUTE_32F);
static_assert(api::blas_default_algorithm == CUBLAS_GEMM_DEFAULT);
static_assert(api::major_version == MAJOR_VERSION && api::minor_version == MINOR_VERSION &&
              api::patch_level == PATCH_LEVEL);

static_assert(api::nvml_insufficient_size == NVML_ERROR_INSUFFICIENT_SIZE);
static_assert(api::nvml_gpu_sensor == NVML_TEMPERATURE_GPU && api::nvml_sm_clock == NVML_CLOCK_SM);
static_assert(api::nvml_corrected == NVML_MEMORY_ERROR_TYPE_CORRECTED);
static_assert(api::nvml_uncorrected == NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
static_assert(api::nvml_since_driver_loaded == NVML_VOLATILE_ECC);
static_assert(api::nvml_mig_enabled == NVML_DEVICE_MIG_ENABLE);
static_assert(api::nvml_hardware_slowdown == nvmlClocksThrottleReasonHwSlowdown);
static_assert(api::nvml_software_thermal == nvmlClocksEventReasonSwThermalSlowdown);
static_assert(api::nvml_hardware_thermal == nvmlClocksThrottleReasonHwThermalSlowdown);
static_assert(api::nvml_power_brake == nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
static_assert(sizeof(api::BoardMemory) == sizeof(nvmlMemory_t));
static_assert(offsetof(api::BoardMemory, used) == offsetof(nvmlMemory_t, used));
