#pragma once

#include "options/value.h"
#include "pilot/recipe.h"

// The readers of the recipe's larger tables. `recipe` is the whole document.
namespace shakedown::pilot {

bool stage_is_enabled(const OptionValue& table);
// Throws if the list is empty.
std::vector<OptionValue> items_of_stage_list(const OptionValue& list);

ClusterRecipe read_cluster_table(const OptionValue& cluster);
PlacementRecipe read_placement_table(const OptionValue& recipe, const std::string& name);
std::vector<int> read_hosts_per_zone(const OptionValue& counts);
// Nothing where the stage is turned off.
std::optional<net::NetOptions> read_net_table(const std::optional<OptionValue>& table);
std::optional<storage::StorageOptions> read_storage_table(const std::optional<OptionValue>& table);
std::optional<monitor::MonitorOptions> read_monitor_table(const std::optional<OptionValue>& table);

DrillRecipe read_drill_table(const OptionValue& table);
supervise::Options read_supervise_table(const OptionValue& table);
JobRecipe read_job_table(const OptionValue& job);
CostRecipe read_cost_table(const std::optional<OptionValue>& table);
Decision read_decision_table(const OptionValue& table);

}  // namespace shakedown::pilot
