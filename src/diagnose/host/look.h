#pragma once

#include "diagnose/scene.h"

namespace shakedown::diagnose {

// Which job. What is empty fits any.
struct JobChoice {
  std::string mark;
  std::string master_port;
  std::string slurm_job;
};
SHAKEDOWN_FIELDS(JobChoice, mark, master_port, slurm_job)

struct LookOrder {
  JobChoice job;
  Seconds length{0};
  // Any host's report covers the whole job.
  bool asks_ras = false;
};
SHAKEDOWN_FIELDS(LookOrder, job, length, asks_ras)

struct HostReport {
  HostView host;
  // The same for hosts that see the same processes.
  std::string machine;
  std::vector<RankView> ranks;
  std::optional<RasReport> ras;
};
SHAKEDOWN_FIELDS(HostReport, host, machine, ranks, ras)

// After `length`, the sources that must be asked get this long.
constexpr Seconds questioning_limit{4};

// Adds what the ranks, RAS at "HOST:PORT" and nvidia-smi tell when they are asked. Nothing stops or
// signals a rank.
void question_all(HostReport& report, const std::optional<std::string>& ras_address);

// The agent's task: a HostReport for a LookOrder.
Json look_at_ranks(const Json& arguments);

}  // namespace shakedown::diagnose
