#pragma once

#include <string>
#include <vector>

#include "diagnose/waits.h"

namespace shakedown::diagnose {

// What nvidia-smi prints of its GPUs, and of their processes. Empty if it cannot say.
std::string ask_for_gpu_clocks();
std::string ask_for_gpu_processes();

// Those that were busy in every reading and are known to be the job's: one of its ranks uses
// them, or it has a rank for every GPU of the host.
std::vector<GpuAtWork> gpus_at_work(const std::vector<std::string>& readings,
                                    const std::string& processes,
                                    const std::vector<RankToTime>& ranks);

}  // namespace shakedown::diagnose
