#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/run.h"

// Launchers in a job's command, which start ranks of their own.
namespace shakedown::pilot {

struct JobLauncher {
  std::string name;
  // The value of job.per that suits it.
  std::string per;
};

std::optional<JobLauncher> launcher_in(const std::string& command);

// Where the command would start too many ranks, or a job of its own on each host.
std::vector<std::string> launcher_warnings(const job::JobSpec& job, const Placement& side);

}  // namespace shakedown::pilot
