#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fleet/host_pool.h"
#include "pilot/recipe.h"
#include "records/placement.h"
#include "stage/context.h"

namespace shakedown::pilot {

using stage::Placements;

// Without a pool, the recipe's host names are taken at their word. Refuses sides that differ in
// accelerator count.
Placements choose_placements(const Recipe& recipe, const std::optional<fleet::HostPool>& pool,
                             std::vector<std::string>& warnings);

// Made-up hosts for a dry run away from the cluster, where the recipe gives only counts.
std::optional<fleet::HostPool> made_up_pool(const Recipe& recipe);

}  // namespace shakedown::pilot
