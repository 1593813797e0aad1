#pragma once

#include <optional>
#include <string>

#include "models/worksheet.h"
#include "records/evidence.h"

namespace shakedown::models {

// A job's throughput, as a multiple of what a placement reached in the pilot.
struct Speedup {
  double value = 1;
  Range range{1, 1};
};

// By the step model, with each host keeping its work. Nothing where the pilot did not measure what
// the model needs: the job's calls, a sweep in one zone and, for several zones, their link.
std::optional<Speedup> modelled_speedup(const Evidence& evidence, const std::string& placement,
                                        int hosts, int zones);

}  // namespace shakedown::models
