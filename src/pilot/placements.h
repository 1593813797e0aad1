#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fleet/host_pool.h"
#include "pilot/recipe.h"
#include "records/placement.h"

namespace shakedown::pilot {

struct Placements {
  std::optional<Placement> baseline;
  Placement candidate;
  // All that the sides were drawn from.
  Hosts known;

  // The baseline first.
  std::vector<Placement> sides() const;
  // Each host of either side, once.
  Hosts hosts() const;
};

// Without a pool, the recipe's host names are taken at their word. Refuses sides that differ in
// accelerator count.
Placements choose_placements(const Recipe& recipe, const std::optional<fleet::HostPool>& pool,
                             std::vector<std::string>& warnings);

// What the job sees on either side, and needs no placeholder filled.
Environment env_of_both_sides(const Placements& placements);

// Made-up hosts for a dry run away from the cluster, where the recipe gives only counts.
std::optional<fleet::HostPool> made_up_pool(const Recipe& recipe);

}  // namespace shakedown::pilot
