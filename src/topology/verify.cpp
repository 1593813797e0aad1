#include "topology/verify.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.h"

namespace shakedown::topology {
namespace {

// "gpu1" for "GPU1.cluster.local", and "10.0.0.7" for AWS's "ip-10-0-0-7.ec2.internal".
std::string short_host_name(const std::string& name) {
  const auto is_address = [](std::string_view text) {
    return split(text, '.').size() == 4 && text.find_first_not_of("0123456789.") == text.npos;
  };
  if (is_address(name)) return name;
  const std::string label = to_lower(split(name, '.').front());
  const std::string address =
      label.starts_with("ip-") ? replace_all(label.substr(3), "-", ".") : "";
  return is_address(address) ? address : label;
}

// Which of the known hosts a name may stand for.
struct HostDirectory {
  std::map<std::string, std::set<std::string>> exact, shortened;

  void add(const std::string& host, const std::string& name) {
    exact[to_lower(name)].insert(host);
    shortened[short_host_name(name)].insert(host);
  }

  std::set<std::string> hosts_called(const std::vector<std::string>& names) const {
    for (const std::string& name : names) {
      if (exact.contains(to_lower(name))) return exact.at(to_lower(name));
    }
    for (const std::string& name : names) {
      if (shortened.contains(short_host_name(name))) return shortened.at(short_host_name(name));
    }
    return {};
  }
};

RankMap ranks_to_expect(const IntendedOrder& intended, std::size_t world_size) {
  const std::size_t count = intended.ranks.size();
  if (!intended.hosts_only || world_size == 0 || world_size % count != 0) return intended.ranks;
  Hosts hosts;
  for (const Rank& rank : intended.ranks) {
    hosts.push_back({rank.host, static_cast<int>(world_size / count), rank.zone});
  }
  return rank_map_of(hosts);
}

RankMap rank_map_from(const std::map<int, std::string>& host_of_rank, const RankMap& expected) {
  std::map<std::string, std::optional<std::string>> zones;
  for (const Rank& rank : expected) zones[rank.host] = rank.zone;
  std::map<std::string, Rank> latest;
  RankMap ranks;
  for (const auto& [number, host] : host_of_rank) {
    const Rank before{0, static_cast<int>(latest.size()), -1, host, zones[host]};
    Rank& rank = latest.try_emplace(host, before).first->second;
    rank.rank = number;
    ++rank.local_rank;
    ranks.push_back(rank);
  }
  return ranks;
}

std::string mismatch_text(const std::vector<MisplacedRank>& mismatches) {
  std::vector<std::string> items;
  items.reserve(mismatches.size());
  for (const MisplacedRank& wrong : mismatches) {
    items.push_back(
        fmt::format("rank {} on {} ({})", wrong.rank, wrong.actual_host,
                    wrong.intended_host ? "meant for " + *wrong.intended_host : "not planned"));
  }
  return list_briefly(items, 4);
}

OrderCheck conclude_order(const Verification& result, std::size_t world_size,
                          const std::string& source) {
  std::vector<std::string> faults;
  if (world_size > 0 && world_size != result.intended_ranks) {
    faults.push_back(
        fmt::format("a job of {}, not {}", counted(world_size, "rank"), result.intended_ranks));
  }
  if (!result.mismatches.empty()) faults.push_back(mismatch_text(result.mismatches));
  if (!faults.empty()) return {order_mismatch, source + " shows " + join(faults, ", with ")};
  if (result.unseen_ranks.empty()) {
    return {order_verified, fmt::format("{} shows {}, each on its host", source,
                                        counted(result.intended_ranks, "rank"))};
  }
  std::vector<std::string> unseen;
  unseen.reserve(result.unseen_ranks.size());
  for (const int rank : result.unseen_ranks) unseen.push_back(std::to_string(rank));
  return {order_unverified,
          fmt::format("{} does not show where {} of {} ran: {}", source, unseen.size(),
                      counted(result.intended_ranks, "rank"), list_briefly(unseen))};
}

}  // namespace

std::vector<SeenRank> ranks_in(const NcclLog& log) {
  std::vector<SeenRank> seen;
  for (const NcclProcess& process : log.processes) {
    if (process.rank) seen.push_back({*process.rank, log.ranks, {process.host}});
  }
  return seen;
}

Verification verify_order(const IntendedOrder& intended, const std::vector<SeenRank>& seen,
                          const std::string& source) {
  // It stays 0 where no rank states it.
  int world_size = 0;
  for (const SeenRank& rank : seen) world_size = std::max(world_size, rank.world_size.value_or(0));
  const RankMap expected = ranks_to_expect(intended, world_size);
  HostDirectory directory;
  for (const Rank& rank : intended.ranks) directory.add(rank.host, rank.host);
  for (const auto& [host, alias] : intended.aliases) directory.add(host, alias);
  Verification result{.intended_ranks = expected.size()};
  std::map<int, std::string> host_of_rank;
  std::set<std::pair<int, std::string>> misplaced;
  bool any_name_is_known = false;
  for (const SeenRank& rank : seen) {
    const std::set<std::string> hosts = directory.hosts_called(rank.host_names);
    const auto index = static_cast<std::size_t>(rank.rank);
    const bool fits = index < expected.size() && hosts.contains(expected[index].host);
    const std::string host = hosts.size() == 1 ? *hosts.begin() : rank.host_names.at(0);
    any_name_is_known = any_name_is_known || !hosts.empty();
    if (!fits) misplaced.emplace(rank.rank, host);
    if (!fits || hosts.size() == 1) host_of_rank[rank.rank] = host;
  }
  // Then the hosts may well be the right ones, under other names.
  if (!any_name_is_known) misplaced.clear();
  if (!any_name_is_known) host_of_rank.clear();
  for (const auto& [rank, host] : misplaced) {
    const auto index = static_cast<std::size_t>(rank);
    result.mismatches.push_back(
        {rank, index < expected.size() ? std::optional(expected[index].host) : std::nullopt, host});
  }
  for (const Rank& rank : expected) {
    if (!host_of_rank.contains(rank.rank)) result.unseen_ranks.push_back(rank.rank);
  }
  result.seen = rank_map_from(host_of_rank, expected);
  if (any_name_is_known) {
    result.check = conclude_order(result, world_size, source);
  } else if (seen.empty()) {
    result.check.text = source + " names no rank of the whole job";
  } else {
    result.check.text = fmt::format("{} names only hosts that the order does not know, such as {}",
                                    source, in_quotes(seen[0].host_names.at(0)));
  }
  return result;
}

}  // namespace shakedown::topology
