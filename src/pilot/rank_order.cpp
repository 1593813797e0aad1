#include "pilot/rank_order.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "fleet/slurm_allocation.h"
#include "formats/topology/topology_reader.h"
#include "topology/place.h"

namespace shakedown::pilot {
namespace {

Hosts hosts_in_order(const Hosts& hosts, const std::vector<std::string>& names) {
  std::map<std::string, Host> by_name;
  for (const Host& host : hosts) by_name[host.name] = host;
  Hosts ordered;
  ordered.reserve(names.size());
  for (const std::string& name : names) ordered.push_back(by_name.at(name));
  return ordered;
}

// Nobody asked for it, so one that we cannot read must not stop the pilot.
Topology topology_of_allocation(std::vector<std::string>& warnings) {
  try {
    if (const auto file = fleet::slurm_topology()) return formats::join_topology({*file});
  } catch (const Error& error) {
    warnings.push_back(fmt::format("Slurm's topology is not used: {}", error.what()));
  }
  return {};
}

std::string forgone_saving(const Placement& side, const topology::PlaceResult& best) {
  const auto [ours, given] = std::ranges::mismatch(best.crossing_bytes, best.given_crossing_bytes);
  const std::string& layer =
      best.layers.at(static_cast<std::size_t>(ours - best.crossing_bytes.begin()));
  return fmt::format(
      "the {0}'s hosts keep the order given; by the traffic model, the order {1} would send "
      "{2:.0f}% fewer "
      "bytes {3}. To use it, write order = \"best\" under [{0}]",
      side.name, list_briefly(best.order), 100 * (1 - *ours / *given),
      layer == "zone" ? "between zones" : "across layer " + layer + " of the network");
}

}  // namespace

topology::PlaceRequest place_request_for(const Placement& side, const JobRecipe& job) {
  topology::PlaceRequest request = topology::request_for(job.shape);
  request.gpus_per_host = side.hosts.at(0).slots;
  // A size that the recipe leaves out beside others is 1, as in the frameworks.
  if (request.dp) request.tp = request.tp.value_or(1);
  if (!side.ranks_known) {
    const std::int64_t tp = request.tp.value_or(1);
    const std::int64_t ranks =
        tp * request.cp.value_or(1) * request.pp.value_or(1) * request.dp.value_or(1);
    request.gpus_per_host =
        request.dp ? std::max<std::int64_t>(ranks / std::ssize(side.hosts), 1) : tp;
  }
  return request;
}

HostSites::HostSites(const std::vector<std::string>& files, std::vector<std::string>& warnings,
                     const std::vector<SitedHost>& of_the_pool) {
  Topology topology{of_the_pool};
  if (!files.empty()) topology = formats::read_topology(files);
  if (files.empty() && of_the_pool.empty()) topology = topology_of_allocation(warnings);
  warnings.insert(warnings.end(), topology.warnings.begin(), topology.warnings.end());
  for (const SitedHost& host : topology.hosts) by_name_[to_lower(host.name)] = host;
  for (const SitedHost& host : topology.hosts) {
    for (const std::string& alias : host.aliases) by_name_.try_emplace(to_lower(alias), host);
    if (host.address) by_name_.try_emplace(*host.address, host);
  }
}

const SitedHost* HostSites::find(const Host& host) const {
  for (const std::string& name : {to_lower(host.name), host.reach_at()}) {
    if (const auto site = by_name_.find(name); site != by_name_.end()) return &site->second;
  }
  return nullptr;
}

Topology HostSites::topology_of(const Hosts& hosts) const {
  Topology topology;
  for (const Host& host : hosts) {
    SitedHost sited{.name = host.name, .zone = host.zone};
    if (const SitedHost* site = find(host)) {
      sited.path = site->path;
      sited.fast_domain = site->fast_domain;
    }
    topology.hosts.push_back(std::move(sited));
  }
  return topology;
}

Hosts HostSites::closest(const Hosts& hosts, std::size_t count) const {
  std::vector<std::string> names = names_of(hosts);
  if (!by_name_.empty() && count < hosts.size()) {
    names = topology::place(topology_of(hosts),
                            {.use = static_cast<std::int64_t>(count), .gpus_per_host = 1})
                .order;
  }
  names.resize(count);
  return hosts_in_order(hosts, names);
}

void HostSites::order(Placement& side, bool keeps_order, const Recipe& recipe,
                      std::vector<std::string>& warnings) const {
  const Topology topology = topology_of(side.hosts);
  std::vector<std::string> unplaced;
  for (const SitedHost& host : topology.hosts) {
    if (host.path.empty()) unplaced.push_back(host.name);
    if (!host.path.empty()) side.paths[host.name] = host.path;
  }
  if (!by_name_.empty() && !unplaced.empty()) {
    warnings.push_back(fmt::format("the topology gives no place in the network for the {}'s {}",
                                   side.name, list_briefly(unplaced)));
  }
  if (side.paths.empty() && zones_of(side.hosts).size() < 2) return;
  topology::PlaceResult best;
  try {
    best = topology::place(topology, place_request_for(side, recipe.job));
  } catch (const Error& error) {
    warnings.push_back(fmt::format(
        "the {}'s hosts keep the order given, because job.parallel does not fit them: {}; {}",
        side.name, error.what(), error.next_step));
    return;
  }
  if (best.crossing_bytes >= best.given_crossing_bytes) return;
  if (!keeps_order) {
    side.hosts = hosts_in_order(side.hosts, best.order);
  } else if (recipe.purpose == Purpose::pilot) {
    warnings.push_back(forgone_saving(side, best));
  }
}

}  // namespace shakedown::pilot
