#pragma once

#include "options/value.h"
#include "pilot/recipe.h"

// The readers of the recipe's larger tables. `recipe` is the whole document.
namespace shakedown::pilot {

bool stage_is_enabled(const OptionValue& table);

ClusterRecipe read_cluster_table(const OptionValue& cluster);
PlacementRecipe read_placement_table(const OptionValue& recipe, const std::string& name);
std::vector<int> read_hosts_per_zone(const OptionValue& counts);

JobRecipe read_job_table(const OptionValue& job, const Environment& own_placeholders = {});
CostRecipe read_cost_table(const std::optional<OptionValue>& table);
Decision read_decision_table(const OptionValue& table);

}  // namespace shakedown::pilot
