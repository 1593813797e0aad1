#pragma once

#include <string>
#include <vector>

#include "core/fields.h"
#include "core/host.h"

// A job that is started once under Slurm sees an allocation that is just its placement. Slurm keeps
// an order only through a host file, and from 23.11 refuses -N beside one. So the `srun` that the
// job finds first is a link to this program, which rewrites the line for the real one.
namespace shakedown::job {

// An agent's task: {hosts, folder, hostfile, path}. `hostfile` has a line for each task, and `path`
// is the job's PATH if it has its own. Returns the job's variables, or none outside an allocation.
Json narrow_allocation(const Json& arguments);

[[noreturn]] void run_as_srun(const std::vector<std::string>& arguments);

struct SrunSite {
  Hosts placement;
  // The nodes of each component, in a heterogeneous job.
  std::vector<std::vector<std::string>> components;
  std::string job_id;
  // Host files are named by this and a number.
  std::string file_stem;
  bool has_bash = false;
};

struct PlacedSrun {
  std::vector<std::string> arguments;
  // To be written first, by path.
  std::map<std::string, std::string> files;
};

// The arguments with which the real srun does what `arguments` ask, on the placement and in its
// order. Nothing for a line that lays its tasks out itself, or starts none.
std::optional<PlacedSrun> place_srun(const std::vector<std::string>& arguments,
                                     const SrunSite& site);

}  // namespace shakedown::job
