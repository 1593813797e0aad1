#pragma once

#include <optional>
#include <string>

#include "core/fields.h"

namespace shakedown::diagnose {

// `never_arrived` is alive, but not at the collective in which the others wait. `mismatch` is at
// another collective, or at one of another size. `frozen` was stopped, and `dead` is gone.
SHAKEDOWN_ENUM(Fault, unknown, never_arrived, mismatch, frozen, dead, gpu, link, slow)

// Who holds a job up.
struct Culprit {
  // Empty where saved files do not say.
  std::optional<std::string> host;
  // Empty where the evidence is against a whole host.
  std::optional<int> rank;
  Fault kind = Fault::unknown;
  // What was seen, as a clause that names the rank and the host.
  std::string evidence;
};
SHAKEDOWN_FIELDS(Culprit, host, rank, kind, evidence)

}  // namespace shakedown::diagnose
