#pragma once

#include <string>
#include <vector>

#include "pilot/recipe.h"
#include "records/placement.h"
#include "records/topology.h"
#include "topology/place.h"

namespace shakedown::pilot {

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
