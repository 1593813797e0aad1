#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fleet/host_pool.h"
#include "pilot/recipe.h"
#include "records/topology.h"
#include "stage/context.h"
#include "topology/place.h"

namespace shakedown::pilot {

using stage::Placements;

// Without a pool, the recipe's host names are taken at their word. Refuses sides that differ in
// accelerator count.
Placements choose_placements(const Recipe& recipe, const std::optional<fleet::HostPool>& pool,
                             std::vector<std::string>& warnings);

// Made-up hosts for a dry run away from the cluster, where the recipe gives only counts.
std::optional<fleet::HostPool> made_up_pool(const Recipe& recipe);

// The job's shape, as `place` takes it.
topology::PlaceRequest place_request_for(const Placement& side, const JobRecipe& job);

// The recipe's topology files, matched to the pilot's hosts by any of their names.
class HostSites {
 public:
  // Without files, `of_the_pool` counts.
  HostSites(const std::vector<std::string>& files, std::vector<std::string>& warnings,
            const std::vector<SitedHost>& of_the_pool = {});

  // Nothing for a host that the files do not know.
  const SitedHost* find(const Host& host) const;
  // The `count` hosts that sit closest together.
  Hosts closest(const Hosts& hosts, std::size_t count) const;
  // Gives the side its paths and, unless it keeps its order, the best order for the job.
  void order(Placement& side, bool keeps_order, const Recipe& recipe,
             std::vector<std::string>& warnings) const;
  Topology topology_of(const Hosts& hosts) const;

 private:
  std::map<std::string, SitedHost> by_name_;
};

}  // namespace shakedown::pilot
