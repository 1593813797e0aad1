#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "topology/arrange.h"

namespace shakedown::topology {
namespace {

std::size_t node_under_limit(const HostTree& tree, std::size_t host, const SpreadLimit& limit) {
  if (tree.zoned) return tree.node[limit.layer][host];
  if (limit.layer > 0) return tree.node[limit.layer - 1][host];
  // At most one zone is named, and a host that names none may be anywhere.
  return tree.hosts[host]->zone ? 0 : host + 1;
}

}  // namespace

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

}  // namespace shakedown::topology
