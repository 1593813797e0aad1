#pragma once

#include <string>
#include <vector>

#include "core/fields.h"

// A job that is started once under Slurm sees an allocation that is just its placement. Slurm keeps
// an order only through a host file, and from 23.11 refuses -N beside one. So the `srun` that the
// job finds first is a link to this program, which rewrites the line for the real one.
namespace shakedown::job {

// An agent's task: {hosts, folder, hostfile, path}. `hostfile` has a line for each task, and `path`
// is the job's PATH if it has its own. Returns the job's variables, or none outside an allocation.
Json narrow_allocation(const Json& arguments);

[[noreturn]] void run_as_srun(const std::vector<std::string>& arguments);

}  // namespace shakedown::job
