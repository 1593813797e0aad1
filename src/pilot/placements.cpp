#include "pilot/placements.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/text.h"
#include "fleet/slurm.h"
#include "formats/topology/topology_reader.h"
#include "options/value.h"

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
      "{2:.0f}% fewer bytes {3}. To use it, write order = \"best\" under [{0}]",
      side.name, list_briefly(best.order), 100 * (1 - *ours / *given),
      layer == "zone" ? "between zones" : "across layer " + layer + " of the network");
}

std::string aside_on(const fleet::HostPool& pool) {
  return pool.warnings.empty() ? "" : " (" + join(pool.warnings, "; ") + ")";
}

Host& mentioned_host(fleet::HostPool& pool, const HostMention& mention) {
  const auto host = std::ranges::find(pool.hosts, mention.name, &Host::name);
  if (host != pool.hosts.end()) return *host;
  throw bad_input(
      mention.where,
      fmt::format("there is no host {} in {}{}", mention.name, pool.source, aside_on(pool)),
      suggest(mention.name, names_of(pool.hosts)));
}

fleet::HostPool pool_named_by_recipe(const Recipe& recipe) {
  fleet::HostPool pool{.source = "the recipe"};
  std::set<std::string> seen;
  const auto add = [&](const std::vector<HostMention>& mentions) {
    for (const HostMention& host : mentions) {
      if (seen.insert(host.name).second) pool.hosts.push_back({.name = host.name});
    }
  };
  for (const auto& zone : recipe.cluster.zones) add(zone.second);
  if (recipe.baseline) add(recipe.baseline->hosts);
  add(recipe.candidate.hosts);
  return pool;
}

Error zones_do_not_fit(const PlacementRecipe& side, const fleet::HostPool& pool) {
  const std::string asks = fmt::format("the {} asks for {} hosts by zone", side.name,
                                       fmt::join(side.hosts_per_zone, " + "));
  if (pool.hosts.empty()) {
    return bad_input(side.hosts_where, asks + ", but no hosts are known",
                     R"(write hosts = "hosts.txt" under [cluster], or run inside a Slurm )"
                     "allocation or `shakedown lab`");
  }
  std::vector<std::string> sizes;
  for (const std::string& zone : zones_of(pool.hosts)) {
    sizes.push_back(fmt::format("{} in {}", fleet::hosts_in_zone(pool.hosts, zone).size(), zone));
  }
  if (sizes.empty()) {
    return bad_input(side.hosts_where, asks + ", but " + pool.source + " gives no zones",
                     R"(write zones = { a = "gpu[01-16]", b = "gpu[17-32]" } under [cluster], )"
                     "or zone=NAME in a hosts file, or name files with zones as cluster.topology, "
                     "or list the hosts by name");
  }
  return bad_input(side.hosts_where,
                   asks + ", but " + pool.source + " has " + join(sizes, ", ") + aside_on(pool),
                   "ask for fewer; `shakedown init` proposes the largest equal pair");
}

// The largest count chooses first, so the counts find zones whenever that is possible.
Hosts hosts_by_zone_counts(const PlacementRecipe& side, const fleet::HostPool& pool,
                           const HostSites& sites) {
  const std::vector<int>& counts = side.hosts_per_zone;
  std::vector<std::size_t> order(counts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t i) { return counts[i]; });
  std::vector<std::string> free_zones = zones_of(pool.hosts);
  std::vector<Hosts> groups(counts.size());
  for (const std::size_t i : order) {
    const auto zone = std::ranges::find_if(free_zones, [&](const std::string& name) {
      return std::ssize(fleet::hosts_in_zone(pool.hosts, name)) >= counts[i];
    });
    if (zone == free_zones.end()) throw zones_do_not_fit(side, pool);
    groups[i] =
        sites.closest(fleet::hosts_in_zone(pool.hosts, *zone), static_cast<std::size_t>(counts[i]));
    free_zones.erase(zone);
  }
  Hosts hosts;
  for (const Hosts& group : groups) hosts.insert(hosts.end(), group.begin(), group.end());
  return hosts;
}

Placement place_side(const Recipe& recipe, const PlacementRecipe& side, fleet::HostPool& pool,
                     const HostSites& sites, std::vector<std::string>& warnings) {
  Placement placement{.name = side.name, .env = side.env, .settings = side.settings};
  if (side.hosts.empty()) placement.hosts = hosts_by_zone_counts(side, pool, sites);
  for (const HostMention& host : side.hosts) placement.hosts.push_back(mentioned_host(pool, host));
  // One slot is also what a host has by default.
  placement.ranks_known = recipe.job.spec.per == job::Per::slot || recipe.cluster.slots ||
                          total_slots(placement.hosts) > std::ssize(placement.hosts);
  sites.order(placement, side.keeps_order, recipe, warnings);
  return placement;
}

}  // namespace

Placements choose_placements(const Recipe& recipe, const std::optional<fleet::HostPool>& found,
                             std::vector<std::string>& warnings) {
  fleet::HostPool pool = found ? *found : pool_named_by_recipe(recipe);
  const HostSites sites{recipe.cluster.topology_files, warnings, pool.sites};
  warnings.insert(warnings.end(), pool.warnings.begin(), pool.warnings.end());
  for (Host& host : pool.hosts) {
    host.slots = recipe.cluster.slots.value_or(host.slots);
    const SitedHost* site = sites.find(host);
    if (site != nullptr && !host.zone) host.zone = site->zone;
  }
  for (const auto& [zone, mentions] : recipe.cluster.zones) {
    for (const HostMention& mention : mentions) mentioned_host(pool, mention).zone = zone;
  }
  Placements placements{.known = pool.hosts};
  if (recipe.baseline)
    placements.baseline = place_side(recipe, *recipe.baseline, pool, sites, warnings);
  placements.candidate = place_side(recipe, recipe.candidate, pool, sites, warnings);

  const int slots = total_slots(placements.candidate.hosts);
  if (placements.baseline && total_slots(placements.baseline->hosts) != slots) {
    throw bad_input(recipe.candidate.hosts_where,
                    fmt::format("the placements differ in accelerator count: the baseline has {} "
                                "slots and the candidate {}",
                                total_slots(placements.baseline->hosts), slots),
                    "give both the same count; `shakedown init` proposes the largest equal pair");
  }
  const std::vector<std::string> regions = fleet::regions_of(zones_of(placements.hosts()));
  if (regions.size() > 1) {
    warnings.push_back(
        fmt::format("the placements span regions ({}): expect far longer round "
                    "trips than between zones, and higher transfer prices",
                    join(regions, ", ")));
  }
  return placements;
}

std::optional<fleet::HostPool> made_up_pool(const Recipe& recipe) {
  std::vector<int> sizes;
  for (const PlacementRecipe& side :
       {recipe.baseline.value_or(recipe.candidate), recipe.candidate}) {
    if (!side.hosts.empty() || !recipe.cluster.zones.empty()) return std::nullopt;
    sizes.resize(std::max(sizes.size(), side.hosts_per_zone.size()));
    for (std::size_t i = 0; i < side.hosts_per_zone.size(); ++i) {
      sizes[i] = std::max(sizes[i], side.hosts_per_zone[i]);
    }
  }
  fleet::HostPool pool{.source = "the made-up hosts"};
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::string zone = fmt::format("zone{}", i + 1);
    for (int host = 1; host <= sizes[i]; ++host) {
      pool.hosts.push_back({.name = fmt::format("{}-host{}", zone, host), .zone = zone});
    }
  }
  return pool;
}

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
