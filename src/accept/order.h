#pragma once

#include <optional>
#include <vector>

#include "accept/types.h"
#include "options/arguments.h"
#include "pilot/setup.h"
#include "verdict/acceptance/judge.h"

namespace shakedown::acceptance {

// What the user asked for: a pilot's setup with one side and no target, and what it is held to.
struct Order {
  pilot::Setup setup;
  Agreement agreement;
  TypeTable types;
  // The acceptance before the repairs.
  std::optional<JudgedCluster> earlier;
};

std::vector<Option> order_flags();
Order read_order(const Arguments& arguments);

}  // namespace shakedown::acceptance
