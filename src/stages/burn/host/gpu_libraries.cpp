#include "stages/burn/host/gpu_libraries.h"

#include <fmt/format.h>

#include <array>

#include "collective/nccl/job_library.h"
#include "collective/nccl/shared_library.h"
#include "core/text.h"

namespace shakedown::burn {
namespace {

using collective::gpu::SharedLibrary;

const std::string nvidia_advice = "check that nvidia-smi works there, in the container too";
const std::string cublas_variable = "SHAKEDOWN_CUBLAS_LIBRARY";
const std::string cublas_advice =
    "install PyTorch or the CUDA toolkit there, or name libcublas.so in " + cublas_variable;
constexpr int oldest_cublas = 11;

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SHAKEDOWN_FIND_FOR_BURN(name, symbol, ...) library.find(functions.name, #symbol);
#define SHAKEDOWN_TRY_FOR_BURN(name, symbol, ...) library.try_find(functions.name, #symbol);

std::string cuda_error_text(const api::Driver& driver, api::Result result) {
  const char* text = nullptr;
  const bool has_text = driver.error_text(result, &text) == api::success && text != nullptr;
  return fmt::format("{} (CUDA error {})", has_text ? text : "no working driver", result);
}

// PyTorch takes the one in its own packages before any other.
std::vector<os::Path> folders_with_cublas(int major) {
  std::vector<os::Path> folders;
  static const std::string of_python = collective::job_python_folders({});
  std::error_code absent;
  for (const os::Path folder : split(of_python, '\n')) {
    if (folder.empty()) continue;
    if (std::filesystem::exists(folder / "nvidia", absent)) {
      folders.push_back(folder / fmt::format("nvidia/cu{}/lib", major));
      folders.push_back(folder / "nvidia/cublas/lib");
    }
    if (std::filesystem::exists(folder / "torch", absent)) folders.push_back(folder / "torch/lib");
    if (std::filesystem::exists(folder / "conda-meta", absent)) folders.push_back(folder / "lib");
  }
  return folders;
}

std::vector<os::Path> cublas_candidates() {
  int driver_version = 0;
  check_cuda(cuda_driver().driver_version(&driver_version), "ask for the driver's version");
  const os::Path toolkit = os::environment_value("CUDA_HOME").value_or("/usr/local/cuda");
  std::vector<os::Path> of_job;
  std::vector<os::Path> others;
  // A later major version than the driver's loads, and then fails.
  for (int major = driver_version / 1000; major >= oldest_cublas; --major) {
    const std::string name = fmt::format("libcublas.so.{}", major);
    for (const os::Path& folder : folders_with_cublas(major)) of_job.push_back(folder / name);
    others.insert(others.end(), {name, toolkit / "lib64" / name});
  }
  of_job.insert(of_job.end(), others.begin(), others.end());
  return of_job;
}

const api::Nvml& nvml() {
  static const api::Nvml loaded = [] {
    const SharedLibrary library{"NVML", "libnvidia-ml.so.1", nvidia_advice};
    api::Nvml functions;
    SHAKEDOWN_NVML_FUNCTIONS(SHAKEDOWN_TRY_FOR_BURN)
    library.find(functions.init, "nvmlInit_v2");
    library.find(functions.board, "nvmlDeviceGetHandleByPciBusId_v2");
    if (const api::Result result = functions.init(); result != api::success) {
      throw could_not_run(fmt::format("cannot start NVML (error {})", result), nvidia_advice);
    }
    return functions;
  }();
  return loaded;
}

// What the function writes to its last parameter, unless it is missing or fails.
template <typename Value, typename Function, typename... Arguments>
std::optional<Value> ask_nvml(Function* function, Arguments... arguments) {
  Value value{};
  if (function == nullptr || function(arguments..., &value) != api::success) return std::nullopt;
  return value;
}

std::string ask_nvml_for_text(api::Result (*function)(api::Board, char*, unsigned),
                              api::Board board) {
  std::array<char, 128> text{};
  if (function == nullptr || function(board, text.data(), text.size() - 1) != api::success) {
    return "";
  }
  return text.data();
}

std::optional<PcieLink> pcie_link_of(std::optional<unsigned> generation,
                                     std::optional<unsigned> width) {
  if (!generation || !width || *generation == 0 || *width == 0) return std::nullopt;
  return PcieLink{static_cast<int>(*generation), static_cast<int>(*width)};
}

}  // namespace

const api::Driver& cuda_driver() {
  static const api::Driver loaded = [] {
    const SharedLibrary library{"the CUDA driver", "libcuda.so.1", nvidia_advice};
    api::Driver functions;
    SHAKEDOWN_CUDA_FUNCTIONS(SHAKEDOWN_FIND_FOR_BURN)
    SHAKEDOWN_BURN_CUDA_FUNCTIONS(SHAKEDOWN_FIND_FOR_BURN)
    if (const api::Result result = functions.init(0); result != api::success) {
      throw could_not_run("cannot start the CUDA driver: " + cuda_error_text(functions, result),
                          nvidia_advice);
    }
    return functions;
  }();
  return loaded;
}

void check_cuda(api::Result result, std::string_view doing) {
  if (result == api::success) return;
  const std::string cause =
      fmt::format("cannot {}: {}", doing, cuda_error_text(cuda_driver(), result));
  if (result == api::cuda_ecc_uncorrectable || result == api::cuda_nvlink_uncorrectable ||
      result == api::cuda_illegal_address || result == api::cuda_launch_timeout ||
      (result >= api::cuda_hardware_stack_error && result <= api::cuda_launch_failed) ||
      result == api::cuda_unknown) {
    throw DeviceError(cause);
  }
  throw could_not_run(cause, "check that nothing else uses the GPU");
}

void check_cublas(api::Result result, std::string_view doing) {
  if (result == api::success) return;
  const std::string cause = fmt::format("cannot {} (cuBLAS status {})", doing, result);
  if (result == api::blas_execution_failed) throw DeviceError(cause);
  throw could_not_run(cause, "check that this cuBLAS supports the GPU and its driver");
}

std::string find_cublas() {
  if (const auto named = os::environment_value(cublas_variable)) return *named;
  std::vector<std::string> tried;
  std::error_code absent;
  for (const os::Path& file : cublas_candidates()) {
    try {
      load_cublas(file);
      return file;
    } catch (const Error& error) {
      if (!file.has_parent_path()) {
        tried.push_back(file.string() + " on the loader's path");
      } else {
        tried.push_back(std::filesystem::exists(file, absent)
                            ? fmt::format("{} ({})", file.string(), error.what())
                            : file.string());
      }
    }
  }
  throw could_not_run("cuBLAS is neither among the packages of the job's Python nor anywhere " +
                          ("else that was tried: " + join(tried, ", ")),
                      cublas_advice);
}

api::Cublas load_cublas(const std::string& file) {
  // Not every build looks for its other half beside itself.
  const os::Path path = file;
  const std::string other_half = replace_all(path.filename().string(), "cublas.", "cublasLt.");
  if (path.has_parent_path()) ::dlopen((path.parent_path() / other_half).c_str(), RTLD_NOW);
  const SharedLibrary library{"cuBLAS", file, cublas_advice};
  api::Cublas functions;
  SHAKEDOWN_CUBLAS_FUNCTIONS(SHAKEDOWN_FIND_FOR_BURN)
  return functions;
}

GpuBoard::GpuBoard(const std::string& pci_address) {
  if (const api::Result result = nvml().board(pci_address.c_str(), &board_);
      result != api::success) {
    throw could_not_run(fmt::format("NVML cannot open {} (error {})", pci_address, result),
                        nvidia_advice);
  }
}

std::string GpuBoard::uuid() const { return ask_nvml_for_text(nvml().uuid, board_); }
std::string GpuBoard::serial() const { return ask_nvml_for_text(nvml().serial, board_); }

std::optional<std::string> GpuBoard::why_not_to_burn() const {
  // The driver keeps up to about 1 GiB for itself.
  constexpr unsigned long long most_idle_bytes = 2ULL << 30;
  unsigned mig_mode = 0;
  if (ask_nvml<unsigned>(nvml().mig_mode, board_, &mig_mode) && mig_mode == api::nvml_mig_enabled) {
    return "it is split by MIG";
  }
  unsigned processes = 0;
  const bool has_processes =
      nvml().processes != nullptr &&
      nvml().processes(board_, &processes, nullptr) == api::nvml_insufficient_size;
  if (has_processes) return "another process is using it";
  // A container does not see the processes of others.
  const auto memory = ask_nvml<api::BoardMemory>(nvml().memory, board_);
  if (memory && memory->used > most_idle_bytes) {
    return "something else holds " + format_size({memory->used}) + " of its memory";
  }
  return std::nullopt;
}

void GpuBoard::move_near() const {
  if (nvml().move_near != nullptr) nvml().move_near(board_);
}

Sensors GpuBoard::read_sensors() const {
  const api::Nvml& ask = nvml();
  Sensors sensors{
      .clock_mhz = ask_nvml<unsigned>(ask.clock, board_, api::nvml_sm_clock),
      .temperature_c = ask_nvml<unsigned>(ask.temperature, board_, api::nvml_gpu_sensor),
      .link = pcie_link_of(ask_nvml<unsigned>(ask.pcie_generation, board_),
                           ask_nvml<unsigned>(ask.pcie_width, board_)),
      .full_link = pcie_link_of(ask_nvml<unsigned>(ask.full_pcie_generation, board_),
                                ask_nvml<unsigned>(ask.full_pcie_width, board_))};
  if (const auto power = ask_nvml<unsigned>(ask.milliwatts, board_)) sensors.power_w = *power / 1e3;
  const auto reasons = ask_nvml<unsigned long long>(
      ask.clock_reasons != nullptr ? ask.clock_reasons : ask.older_clock_reasons, board_);
  if (!reasons) return sensors;
  std::vector<std::string>& names = sensors.throttled_by.emplace();
  for (const auto& [bit, name] : {std::pair{api::nvml_hardware_slowdown, "HW Slowdown"},
                                  std::pair{api::nvml_software_thermal, "SW Thermal Slowdown"},
                                  std::pair{api::nvml_hardware_thermal, "HW Thermal Slowdown"},
                                  std::pair{api::nvml_power_brake, "HW Power Brake Slowdown"}}) {
    if ((*reasons & bit) != 0) names.emplace_back(name);
  }
  return sensors;
}

ErrorCounts GpuBoard::count_errors() const {
  const auto ecc_errors = [&](int type) {
    return ask_nvml<unsigned long long>(nvml().ecc_errors, board_, type,
                                        api::nvml_since_driver_loaded);
  };
  ErrorCounts counts{.uncorrected = ecc_errors(api::nvml_uncorrected),
                     .corrected = ecc_errors(api::nvml_corrected),
                     .pcie_replays = ask_nvml<unsigned>(nvml().pcie_replays, board_)};
  unsigned after_corrected = 0;
  unsigned after_uncorrected = 0;
  unsigned is_pending = 0;
  if (ask_nvml<unsigned>(nvml().remapped_rows, board_, &after_corrected, &after_uncorrected,
                         &is_pending)) {
    counts.remapped_rows = after_corrected + after_uncorrected;
  }
  return counts;
}

}  // namespace shakedown::burn
