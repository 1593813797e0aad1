#include "topology/arrange.h"

#include <algorithm>

#include "topology/search/search.h"
#include "topology/sizes.h"

namespace shakedown::topology {
namespace {

// Under each bottom node, the first names take the first positions. It changes no cost.
void tidy_bottom_nodes(const HostTree& tree, HostIds& order) {
  std::vector<std::size_t> next = tree.first.back();
  for (std::size_t& host : order) host = next[tree.node.back()[host]]++;
}

// A placed spare of the same zone is never further from anything than an unplaced host is.
void prefer_placed_hosts(const HostTree& tree, HostIds& order) {
  HostIds spares = spares_of(tree, order);
  std::erase_if(spares, [&](std::size_t spare) { return tree.is_unplaced(spare); });
  for (std::size_t& host : order) {
    if (!tree.is_unplaced(host)) continue;
    const auto spare = std::ranges::find_if(spares, [&](std::size_t other) {
      return !tree.zoned || !tree.hosts[host]->zone || tree.split_layer(host, other) > 0;
    });
    if (spare == spares.end()) continue;
    host = *spare;
    spares.erase(spare);
  }
}

Arrangement best_arrangement(const HostTree& tree, const Traffic& traffic) {
  const std::size_t hosts = traffic.size();
  if (tree.layers() == 0) return {given_order(tree, hosts), true};
  HostIds order = divide_top_down(tree, traffic);
  const auto take_if_better = [&](const HostIds& other) {
    if (crossing_cost(tree, traffic, other) < crossing_cost(tree, traffic, order)) order = other;
  };
  take_if_better(numbers_below(hosts));
  take_if_better(sorted_order(tree, hosts));
  order = improve_by_swaps(tree, traffic, order);
  const CrossingCost before = crossing_cost(tree, traffic, order);
  const bool proven = search_every_order(tree, traffic, order);
  if (crossing_cost(tree, traffic, order) < before) order = improve_by_swaps(tree, traffic, order);
  // Last, so that the order of the input matters only where it beats all else.
  take_if_better(given_order(tree, hosts));
  prefer_placed_hosts(tree, order);
  take_if_better(plainly_sorted(tree, order));
  tidy_bottom_nodes(tree, order);
  return {order, proven};
}

// Hosts that can hold whole tensor groups together, by their first host. Where a fast domain
// straddles bottom nodes, each node's own hosts are bundled first.
std::vector<HostIds> bundles_of(const HostTree& tree, std::size_t size) {
  std::vector<HostIds> bundles;
  for (HostIds rest : fast_domains_of(tree)) {
    for (std::size_t shared = tree.layers() + 1; shared-- > 0 && rest.size() >= size;) {
      HostIds unbundled;
      for (auto next = rest.begin(); next != rest.end();) {
        const auto length = static_cast<std::ptrdiff_t>(size);
        if (rest.end() - next >= length && tree.split_layer(*next, next[length - 1]) >= shared) {
          bundles.emplace_back(next, next + length);
          next += length;
        } else {
          unbundled.push_back(*next++);
        }
      }
      rest = std::move(unbundled);
    }
  }
  std::ranges::sort(bundles);
  return bundles;
}

bool keeps_bundles_whole(const HostTree& tree, const HostIds& order, std::size_t size) {
  for (std::size_t at = 0; at < order.size(); ++at) {
    const std::optional<std::string>& domain = tree.hosts[order[at]]->fast_domain;
    if (!domain || domain != tree.hosts[order[at - at % size]]->fast_domain) return false;
  }
  return true;
}

// Places bundles as if each were its first host.
Arrangement arrangement_of_bundles(const HostTree& tree, const Plan& plan) {
  const std::size_t size = hosts_per_bundle(plan);
  const std::vector<HostIds> bundles = bundles_of(tree, size);
  const Traffic traffic = traffic_of(plan, size);
  if (bundles.size() < traffic.size()) return {};
  HostIds leaders;
  for (const HostIds& bundle : bundles) leaders.push_back(bundle.front());
  const Arrangement of_leaders = best_arrangement(subtree_of(tree, leaders), traffic);
  HostIds order;
  for (const std::size_t chosen : of_leaders.order) {
    order.insert(order.end(), bundles[chosen].begin(), bundles[chosen].end());
  }
  const Traffic of_hosts = traffic_of(plan);
  for (const HostIds& other : {sorted_order(tree, order.size()), given_order(tree, order.size())}) {
    if (keeps_bundles_whole(tree, other, size) &&
        crossing_cost(tree, of_hosts, other) < crossing_cost(tree, of_hosts, order)) {
      order = other;
    }
  }
  return {order, false};
}

}  // namespace

Arrangement arrange(const HostTree& tree, const HostIds& pool, const Plan& plan) {
  if (pool.size() < static_cast<std::size_t>(plan.hosts)) return {};
  const HostTree subtree = subtree_of(tree, pool);
  Arrangement found = hosts_per_bundle(plan) > 1 ? arrangement_of_bundles(subtree, plan)
                                                 : best_arrangement(subtree, traffic_of(plan));
  for (std::size_t& host : found.order) host = pool[host];
  found.proven = found.proven && pool.size() == tree.size();
  return found;
}

HostIds spares_of(const HostTree& tree, const HostIds& order) {
  HostIds used = order;
  std::ranges::sort(used);
  HostIds spares;
  // The nearest host in use is next to the spare in the tree's order.
  std::vector<std::size_t> nearness(tree.size());
  auto after = used.begin();
  for (std::size_t host = 0; host < tree.size(); ++host) {
    if (after != used.end() && *after == host) {
      ++after;
      continue;
    }
    spares.push_back(host);
    if (tree.is_unplaced(host)) continue;
    const std::size_t to_next = after == used.end() ? 0 : tree.split_layer(host, *after);
    const std::size_t to_last = after == used.begin() ? 0 : tree.split_layer(host, after[-1]);
    nearness[host] = 1 + std::max(to_next, to_last);
  }
  std::ranges::stable_sort(spares, std::greater{},
                           [&](std::size_t host) { return nearness[host]; });
  return spares;
}

HostIds given_order(const HostTree& tree, std::size_t hosts) {
  HostIds order = numbers_below(tree.size());
  // They all point into the topology's one vector.
  std::ranges::sort(order, {}, [&](std::size_t host) { return tree.hosts[host]; });
  order.resize(hosts);
  return order;
}

HostIds sorted_order(const HostTree& tree, std::size_t hosts) {
  HostIds order = plainly_sorted(tree, numbers_below(tree.size()));
  order.resize(hosts);
  return order;
}

}  // namespace shakedown::topology
