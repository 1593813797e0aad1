#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fleet/fleet.h"
#include "records/collective.h"
#include "records/placement.h"

namespace shakedown::collectives {

struct BackendChoice {
  Backend backend;
  // Nothing where the user chose.
  std::optional<std::string> reason;
};

// Settles "auto", on one backend for all the placements, since their times will be compared.
BackendChoice choose_backend(fleet::Fleet& fleet, const std::vector<Placement>& placements,
                             Backend asked);

}  // namespace shakedown::collectives
