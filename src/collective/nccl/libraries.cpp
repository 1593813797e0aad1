#include "collective/nccl/libraries.h"

#include <fmt/format.h>

#include "collective/nccl/job_library.h"
#include "collective/nccl/shared_library.h"
#include "core/text.h"
#include "os/files.h"

namespace shakedown::collective::gpu {
namespace {

const std::string driver_advice =
    "check that nvidia-smi works there, in the container too, or use the mpi backend";
const std::string nccl_advice =
    "put the folder of NCCL 2.14 or later in LD_LIBRARY_PATH, or its "
    "libnccl.so.2 in SHAKEDOWN_NCCL_LIBRARY";

std::string nccl_version_text(int version) {
  // Up to 2.8 the minor number had one digit.
  const int major_unit = version < 10000 ? 1000 : 10000;
  return fmt::format("{}.{}.{}", version / major_unit, version % major_unit / 100, version % 100);
}

}  // namespace

std::string version_in_nccl_library(const std::string& file) {
  Nccl nccl{};
  SharedLibrary{"NCCL", file, nccl_advice}.find(nccl.version, "ncclGetVersion");
  int version = 0;
  nccl.version(&version);
  return nccl_version_text(version);
}

Libraries::Libraries() {
  load_driver();
  load_nccl();
}

void Libraries::load_driver() {
  const SharedLibrary library{"the CUDA driver", "libcuda.so.1", driver_advice};
#define SHAKEDOWN_FIND_IN_CUDA(name, symbol, ...) library.find(cuda.name, #symbol);
  SHAKEDOWN_CUDA_FUNCTIONS(SHAKEDOWN_FIND_IN_CUDA)
  check_cuda(cuda.init(0), "start the CUDA driver");
}

void Libraries::load_nccl() {
  const SharedLibrary library{"NCCL", find_job_nccl().value_or("libnccl.so.2"), nccl_advice};
  library.find(nccl.version, "ncclGetVersion");
  nccl.version(&version_);
  if (version_ < oldest_nccl_version) {
    throw could_not_run(name() + " cannot be stopped while it waits for a rank", nccl_advice);
  }
#define SHAKEDOWN_FIND_IN_NCCL(name, symbol, ...) library.find(nccl.name, #symbol);
  SHAKEDOWN_NCCL_FUNCTIONS(SHAKEDOWN_FIND_IN_NCCL)
  library.find(nccl.error_text, "ncclGetErrorString");
  library.find(nccl.last_error, "ncclGetLastError");
}

std::string Libraries::name() const { return "NCCL " + nccl_version_text(version_); }

int Libraries::gpus() const {
  int count = 0;
  check_cuda(cuda.device_count(&count), "count the GPUs");
  return count;
}

void Libraries::use_gpu(int index) const {
  const std::string doing = fmt::format("open GPU {}", index);
  int device = 0;
  Context context = nullptr;
  check_cuda(cuda.device(&device, index), doing);
  check_cuda(cuda.retain_primary_context(&context, device), doing);
  check_cuda(cuda.set_context(context), doing);
}

UniqueId Libraries::new_id() const {
  UniqueId id{};
  check_nccl(nccl.unique_id(&id), "make a communicator's id");
  return id;
}

void Libraries::check_cuda(Result result, std::string_view doing) const {
  if (result == success) return;
  const char* text = nullptr;
  const bool has_text = cuda.error_text(result, &text) == success && text != nullptr;
  throw could_not_run(fmt::format("cannot {}: {} (CUDA error {})", doing,
                                  has_text ? text : "no working driver", result),
                      result == cuda_out_of_memory
                          ? "use smaller sizes, or end what else uses the GPU"
                          : driver_advice);
}

void Libraries::check_nccl(Result result, std::string_view doing) const {
  if (result == success || result == nccl_in_progress) return;
  const char* last = nccl.last_error(nullptr);
  const std::string detail = replace_all(trim(last == nullptr ? "" : last), "\n", " ");
  const std::string cause = fmt::format("NCCL could not {}: {}{}", doing, nccl.error_text(result),
                                        detail.empty() ? "" : " (" + detail + ")");
  const std::string next = "run `shakedown preflight`, and set NCCL_DEBUG_FILE to keep NCCL's log";
  if (result == nccl_remote_error || result == nccl_system_error) {
    throw PeerTrouble(could_not_run(cause, next));
  }
  throw could_not_run(cause, next);
}

}  // namespace shakedown::collective::gpu
