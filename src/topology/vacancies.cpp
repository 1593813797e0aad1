#include <algorithm>
#include <span>

#include "topology/arrange.h"
#include "topology/sizes.h"

namespace shakedown::topology {
namespace {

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

HostIds fill_vacancies(const HostTree& tree, const Traffic& traffic, const Plan& plan,
                       HostIds order) {
  return VacancyFiller{tree, traffic, hosts_per_bundle(plan), std::move(order)}.fill();
}

}  // namespace shakedown::topology
