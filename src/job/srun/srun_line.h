#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/host.h"

namespace shakedown::job {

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
