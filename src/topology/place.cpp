#include "topology/place.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "core/error.h"
#include "core/hardware.h"
#include "core/text.h"
#include "topology/arrange.h"
#include "topology/search/search.h"
#include "topology/sizes.h"

namespace shakedown::topology {
namespace {

// Finds hosts by their names, or else by any other that they go by. no_index stands for a stranger.
HostIds find_hosts(const HostTree& tree, const std::vector<std::string>& names) {
  std::unordered_map<std::string, std::size_t> ids;
  for (std::size_t id = 0; id < tree.size(); ++id) ids.emplace(tree.hosts[id]->name, id);
  for (std::size_t id = 0; id < tree.size(); ++id) {
    for (const std::string& alias : tree.hosts[id]->aliases) ids.emplace(alias, id);
    if (const auto& address = tree.hosts[id]->address) ids.emplace(*address, id);
  }
  // Host names ignore case, but an exact match comes first.
  for (const auto& [name, id] : decltype(ids)(ids)) ids.emplace(to_lower(name), id);
  HostIds hosts;
  for (const std::string& name : names) {
    const auto found = ids.find(ids.contains(name) ? name : to_lower(name));
    hosts.push_back(found == ids.end() ? no_index : found->second);
  }
  return hosts;
}

// Notes in `result` what it leaves out.
HostTree usable_hosts(const Topology& topology, const PlaceRequest& request, PlaceResult& result) {
  HostTree tree = host_tree_of(topology);
  if (request.exclude.empty()) return tree;
  const HostIds found = find_hosts(tree, request.exclude);
  std::vector<std::string> strangers;
  for (std::size_t at = 0; at < found.size(); ++at) {
    if (found[at] == no_index) strangers.push_back(request.exclude[at]);
  }
  if (!strangers.empty()) {
    result.warnings.push_back(fmt::format(
        "excluded, but not in the topology: {}; check the spelling", list_briefly(strangers)));
  }
  std::set<std::size_t> excluded(found.begin(), found.end());
  excluded.erase(no_index);
  for (const std::size_t host : excluded) result.excluded.push_back(tree.hosts[host]->name);
  HostIds kept = numbers_below(tree.size());
  std::erase_if(kept, [&](std::size_t host) { return excluded.contains(host); });
  return subtree_of(tree, kept);
}

std::size_t node_under_limit(const HostTree& tree, std::size_t host, const SpreadLimit& limit) {
  if (tree.zoned) return tree.node[limit.layer][host];
  if (limit.layer > 0) return tree.node[limit.layer - 1][host];
  // At most one zone is named, and a host that names none may be anywhere.
  return tree.hosts[host]->zone ? 0 : host + 1;
}

// Refuses a limit on something that the topology does not show.
void check_limits_apply(const HostTree& tree, const std::vector<SpreadLimit>& limits) {
  const std::size_t depth = tree.layers() - (tree.zoned ? 1 : 0);
  const bool names_zones =
      std::ranges::any_of(tree.hosts, [](const SitedHost* host) { return host->zone.has_value(); });
  for (const SpreadLimit& limit : limits) {
    if (limit.layer == 0 && !names_zones) {
      throw bad_input({"--max-zones"}, "the topology names no zones, so they cannot be counted",
                      "add a hosts file with zone= on each line, or use --max-groups");
    }
    if (limit.layer > depth) {
      throw bad_input({"--max-groups"},
                      fmt::format("there is no layer {}: the tree has {}", limit.layer,
                                  counted(depth, "layer")),
                      "count layers from 1 at the top, without the zones");
    }
  }
}

std::vector<BreachedLimit> breaches_of(const HostTree& tree, const HostIds& order,
                                       const std::vector<SpreadLimit>& limits) {
  std::vector<BreachedLimit> breaches;
  for (const SpreadLimit& limit : limits) {
    std::set<std::size_t> nodes;
    for (const std::size_t host : order) nodes.insert(node_under_limit(tree, host, limit));
    const std::string layer = limit.layer == 0 ? "zone" : std::to_string(limit.layer);
    if (nodes.size() > limit.most) breaches.push_back({layer, limit.most, nodes.size()});
  }
  return breaches;
}

// The hosts of the largest nodes that the limits allow, in rising order.
HostIds hosts_within(const HostTree& tree, std::vector<SpreadLimit> limits) {
  HostIds pool = numbers_below(tree.size());
  const auto keep_largest = [&](const HostIds& hosts, const SpreadLimit& limit,
                                const auto& worth_of) {
    std::map<std::size_t, HostIds> by_node;
    for (const std::size_t host : hosts)
      by_node[node_under_limit(tree, host, limit)].push_back(host);
    std::multimap<std::size_t, HostIds, std::greater<>> by_worth;
    for (const auto& [node, members] : by_node) by_worth.emplace(worth_of(members), members);
    HostIds kept;
    auto node = by_worth.begin();
    for (std::size_t count = 0; count < limit.most && node != by_worth.end(); ++count, ++node) {
      kept.insert(kept.end(), node->second.begin(), node->second.end());
    }
    return kept;
  };
  const auto size_of = [](const HostIds& hosts) { return hosts.size(); };
  std::ranges::sort(limits, {}, &SpreadLimit::layer);
  for (auto limit = limits.begin(); limit != limits.end(); ++limit) {
    // A node is worth only the hosts that the limits further down would let it give.
    pool = keep_largest(pool, *limit, [&](HostIds hosts) {
      for (auto lower = limit + 1; lower != limits.end(); ++lower) {
        hosts = keep_largest(hosts, *lower, size_of);
      }
      return hosts.size();
    });
  }
  std::ranges::sort(pool);
  return pool;
}

Arrangement fresh_arrangement(const HostTree& tree, const Plan& plan, const PlaceRequest& request) {
  Arrangement unlimited = arrange(tree, numbers_below(tree.size()), plan);
  if (breaches_of(tree, unlimited.order, request.limits).empty()) return unlimited;
  Arrangement limited = arrange(tree, hosts_within(tree, request.limits), plan);
  return limited.order.empty() ? unlimited : limited;
}

HostIds mended_order(const HostTree& tree, const Traffic& traffic, const PlaceRequest& request,
                     PlaceResult& result) {
  const HostIds before = find_hosts(tree, request.previous);
  std::set<std::size_t> listed;
  for (std::size_t at = 0; at < before.size(); ++at) {
    if (before[at] == no_index || listed.insert(before[at]).second) continue;
    throw bad_input({"--previous"},
                    in_quotes(request.previous[at]) + " is in the previous order twice",
                    "list each host once, in rank order");
  }
  const bool none_kept = std::ranges::min(before) == no_index;
  HostIds order = none_kept ? fresh_arrangement(tree, result.plan, request).order
                            : fill_vacancies(tree, traffic, result.plan, before);
  if (none_kept) result.warnings.emplace_back("no host of the previous order can be used");
  for (std::size_t position = 0; position < order.size(); ++position) {
    if (order[position] == before[position]) continue;
    result.replacements.push_back(
        {position, request.previous[position], tree.hosts[order[position]]->name});
  }
  return order;
}

void name_chosen_hosts(const HostTree& tree, const HostIds& order, PlaceResult& result) {
  for (const std::size_t host : order) result.order.push_back(tree.hosts[host]->name);
  for (const std::size_t host : spares_of(tree, order)) {
    result.spares.push_back(tree.hosts[host]->name);
  }
  for (std::size_t host = 0; host < tree.size(); ++host) {
    if (tree.is_unplaced(host)) result.unplaced.push_back(tree.hosts[host]->name);
  }
  if (result.unplaced.empty()) return;
  const auto in_use =
      std::ranges::count_if(order, [&](std::size_t host) { return tree.is_unplaced(host); });
  result.warnings.push_back(
      fmt::format("no place is known for {} ({}); each counts as far from every other host, and "
                  "the order uses {} of them",
                  counted(result.unplaced.size(), "host"), list_briefly(result.unplaced), in_use));
}

void warn_of_other_gpu_counts(const HostTree& tree, const HostIds& order, PlaceResult& result) {
  std::optional<std::string> last_type;
  for (const std::size_t id : order) {
    const SitedHost& host = *tree.hosts[id];
    std::optional<int> gpus = host.slots;
    if (!gpus && host.instance_type && host.instance_type != last_type) {
      last_type = host.instance_type;
      if (const auto type = find_instance_type(*host.instance_type)) gpus = type->accelerators;
    }
    if (!gpus || *gpus == result.plan.gpus_per_host) continue;
    result.warnings.push_back(fmt::format(
        "{} has {}, but the plan puts {} ranks on each host; check --gpus-per-host", host.name,
        counted(static_cast<std::size_t>(*gpus), host.slots ? "slot" : "accelerator"),
        result.plan.gpus_per_host));
    return;
  }
}

}  // namespace

Plan plan_for(const Topology& topology, const PlaceRequest& request) {
  PlaceResult unused;
  return resolve_sizes(usable_hosts(topology, request, unused), request);
}

PlaceResult place(const Topology& topology, const PlaceRequest& request) {
  PlaceResult result;
  const HostTree tree = usable_hosts(topology, request, result);
  result.plan = resolve_sizes(tree, request);
  check_limits_apply(tree, request.limits);
  const Traffic traffic = traffic_of(result.plan);
  const Arrangement found = request.previous.empty()
                                ? fresh_arrangement(tree, result.plan, request)
                                : Arrangement{mended_order(tree, traffic, request, result)};

  name_chosen_hosts(tree, found.order, result);
  warn_of_other_gpu_counts(tree, found.order, result);
  result.layers = layer_names(tree);
  result.crossing_bytes = bytes_crossing(tree, traffic, found.order);
  result.given_crossing_bytes = bytes_crossing(tree, traffic, given_order(tree, traffic.size()));
  result.sorted_crossing_bytes = bytes_crossing(tree, traffic, sorted_order(tree, traffic.size()));
  result.lower_bound_bytes = least_bytes_crossing(tree, traffic, result.plan);
  result.optimal =
      tree.layers() > 0 && (found.proven || result.crossing_bytes == result.lower_bound_bytes);
  result.breaches = breaches_of(tree, found.order, request.limits);
  if (result.sorted_crossing_bytes < result.crossing_bytes) {
    result.warnings.emplace_back(
        request.previous.empty()
            ? "the plain sort crosses less only because it ignores fast domains and spread limits"
            : "keeping the ranks in place costs more than a plain sort; leave out --previous at "
              "the next full restart");
  }
  return result;
}

PlaceResult replace_host(const Topology& topology, PlaceRequest request,
                         const std::vector<std::string>& order, const std::string& lost) {
  request.previous = order;
  request.exclude.push_back(lost);
  return place(topology, request);
}

}  // namespace shakedown::topology
