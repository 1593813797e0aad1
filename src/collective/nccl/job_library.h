#pragma once

#include <optional>
#include <string>

#include "core/host.h"
#include "os/files.h"

// Which NCCL a job loads on this host. `env` is what the job adds to this process's environment.
namespace shakedown::collective {

// Names the NCCL outright.
inline const std::string nccl_library_variable = "SHAKEDOWN_NCCL_LIBRARY";
// Names the job's Python, where that is not the first on PATH.
inline const std::string job_python_variable = "SHAKEDOWN_JOB_PYTHON";

// Where the job's Python looks for packages, in its order, and then its prefix. One a line.
std::string job_python_folders(const Environment& env);

// One that is named or preloaded, or else the one in the job's Python packages, which PyTorch
// takes before any on LD_LIBRARY_PATH. Nothing where it is left to the loader.
std::optional<os::Path> find_job_nccl(const Environment& env = {});

// "2.27.5". Where nothing tells the version, the file's size, which still tells builds apart.
std::string version_of_nccl_at(const os::Path& library, const Environment& env);

}  // namespace shakedown::collective
