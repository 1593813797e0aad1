#include "topology/arrange.h"

#include <algorithm>
#include <span>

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

struct VacancyFiller {
  const HostTree& tree;
  const Traffic& traffic;
  std::size_t bundle;
  HostIds order;
  std::vector<std::size_t> domain_of = std::vector<std::size_t>(tree.size());
  std::vector<std::size_t> free_in_domain;
  std::vector<bool> is_free = std::vector<bool>(tree.size(), true);

  HostIds fill() {
    for (const HostIds& domain : fast_domains_of(tree)) {
      for (const std::size_t host : domain) domain_of[host] = free_in_domain.size();
      free_in_domain.push_back(domain.size());
    }
    for (const std::size_t host : order) {
      if (host != no_index) mark(host, false);
    }
    // Bundles that can stay in their domain go first, before others take their spares.
    std::vector<std::size_t> moving;
    for (std::size_t start = 0; start < order.size(); start += bundle) {
      if (!complete_in_place(start)) moving.push_back(start);
    }
    for (const std::size_t start : moving) {
      seat(start, [&](std::size_t host) { return free_in_domain[domain_of[host]] >= bundle; });
      complete_in_place(start);
    }
    return order;
  }

  void mark(std::size_t host, bool now_free) {
    is_free[host] = now_free;
    std::size_t& count = free_in_domain[domain_of[host]];
    count = now_free ? count + 1 : count - 1;
  }

  // If it cannot, it vacates the whole bundle.
  bool complete_in_place(std::size_t start) {
    const std::span<std::size_t> hosts(&order[start], bundle);
    const std::size_t kept = std::ranges::min(hosts);
    if (kept == no_index) return false;
    const std::size_t domain = domain_of[kept];
    const auto stays = [&](std::size_t host) {
      return host != no_index && domain_of[host] == domain;
    };
    const auto staying = static_cast<std::size_t>(std::ranges::count_if(hosts, stays));
    const bool can_stay = staying + free_in_domain[domain] >= bundle;
    for (std::size_t& host : hosts) {
      if (host == no_index || (can_stay && stays(host))) continue;
      mark(host, true);
      host = no_index;
    }
    for (std::size_t at = start; can_stay && at < start + bundle; ++at) {
      if (order[at] == no_index) seat(at, stays);
    }
    return can_stay;
  }

  // The sizes were checked against the fast domains, so some free host is eligible.
  template <typename Eligible>
  void seat(std::size_t position, const Eligible& eligible) {
    CrossingCost best;
    CrossingCost cost(tree.layers() + 1);
    for (std::size_t host = 0; host < tree.size(); ++host) {
      if (!is_free[host] || !eligible(host)) continue;
      std::ranges::fill(cost, 0);
      for (const TrafficLink& link : traffic.links[position]) {
        const std::size_t peer = order[link.peer];
        if (peer != no_index) cost[tree.split_layer(host, peer)] += link.weight;
      }
      // The last entry, for links that cross nothing, breaks ties instead.
      cost.back() = tree.is_unplaced(host) ? 1 : 0;
      if (best.empty() || cost < best) {
        best = cost;
        order[position] = host;
      }
    }
    mark(order[position], false);
  }
};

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

HostIds fill_vacancies(const HostTree& tree, const Traffic& traffic, const Plan& plan,
                       HostIds order) {
  return VacancyFiller{tree, traffic, hosts_per_bundle(plan), std::move(order)}.fill();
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
