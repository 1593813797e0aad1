#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"
#include "report/sections/sections.h"

namespace shakedown::report {
namespace {

using NodePath = std::vector<std::string>;

// Zone, network nodes and the host itself, as far as `depth`.
NodePath tree_path_of(const Placement& placement, const Rank& rank, std::size_t depth) {
  NodePath path;
  if (rank.zone) path.push_back(*rank.zone);
  if (const auto known = placement.paths.find(rank.host); known != placement.paths.end()) {
    path.insert(path.end(), known->second.begin(), known->second.end());
  } else if (!placement.paths.empty() || !rank.zone) {
    path.emplace_back("place unknown");
  }
  path.push_back(rank.host);
  path.resize(std::min(path.size(), depth));
  return path;
}

// The most layers whose rows still fit a page.
std::size_t tree_depth_to_show(const Placement& placement, const RankMap& ranks) {
  constexpr std::size_t most_rows = 72;
  for (std::size_t depth = 1;; ++depth) {
    std::set<NodePath> rows;
    bool goes_deeper = false;
    for (const Rank& rank : ranks) {
      if (rank.local_rank > 0) continue;
      const NodePath path = tree_path_of(placement, rank, depth + 1);
      goes_deeper = goes_deeper || path.size() > depth;
      rows.insert(path);
    }
    if (!goes_deeper || rows.size() > most_rows) return depth;
  }
}

// The zones and network nodes, with the ranks under each. These are node ranks if `whole_hosts`.
Plot rank_tree_plot(const Placement& placement, const RankMap& ranks, bool whole_hosts,
                    std::string title) {
  const std::size_t depth = tree_depth_to_show(placement, ranks);
  TreeChart chart{.series = series_of(placement.name), .unit = whole_hosts ? "node rank" : "rank"};
  std::map<NodePath, std::vector<Span>> spans;
  std::map<NodePath, std::vector<std::string>> hosts;
  // Nodes come in the order of their first ranks, so that an unbroken order is a staircase.
  std::map<NodePath, int> first_ranks;
  for (const Rank& rank : ranks) {
    NodePath path = tree_path_of(placement, rank, depth);
    const auto number = static_cast<double>(rank.rank);
    std::vector<Span>& own = spans[path];
    if (own.empty() || own.back().high + 1 != number) own.push_back({number, number});
    own.back().high = number;
    if (rank.local_rank == 0) hosts[path].push_back(rank.host);
    chart.count = std::max(chart.count, rank.rank + 1);
    for (; !path.empty(); path.pop_back()) first_ranks.try_emplace(path, rank.rank);
  }
  std::map<std::vector<int>, TreeChart::Row> rows;
  for (const auto& [path, own] : spans) {
    std::vector<int> key;
    for (NodePath node = path; !node.empty(); node.pop_back())
      key.insert(key.begin(), first_ranks.at(node));
    rows[key] = {
        path, own,
        fmt::format("{}: {}", counted(hosts[path].size(), "host"), list_briefly(hosts[path]))};
  }
  for (auto& [key, row] : rows) chart.rows.push_back(std::move(row));
  return {
      .title = std::move(title),
      .caption =
          "The network on the left, and on the right the ranks under each of its nodes. Where the "
          "bars jump to another branch, neighbouring ranks talk through the node above both.",
      .chart = std::move(chart)};
}

// A row for each stretch of consecutive ranks on one host.
Table ranks_by_host(const RankMap& ranks, bool whole_hosts) {
  Table table{{"host", "zone", whole_hosts ? "node rank" : "ranks"}, {}};
  for (std::size_t first = 0, last = 0; last < ranks.size(); ++last) {
    const Rank& rank = ranks[last];
    if (last + 1 < ranks.size() && ranks[last + 1].host == rank.host &&
        ranks[last + 1].rank == rank.rank + 1)
      continue;
    const std::string from = first == last ? "" : fmt::format("{}–", ranks[first].rank);
    table.rows.push_back(
        {rank.host, rank.zone.value_or(unknown), from + std::to_string(rank.rank)});
    first = last + 1;
  }
  return table;
}

void add_rank_map(Section& section, const Placement& placement, const RankMap& ranks,
                  bool whole_hosts, const std::string& when) {
  const std::string title = fmt::format("The {}, {}", placement.name, when);
  if (!placement.paths.empty() || !zones_of(placement.hosts).empty()) {
    section.add(rank_tree_plot(placement, ranks, whole_hosts, title));
  }
  add_titled_table(section, title, ranks_by_host(ranks, whole_hosts));
}

// Runs that were seen to have the same map share a drawing.
void add_rank_maps(Section& section, const Placement& placement, const std::vector<JobRun>& runs) {
  struct SharedMap {
    const RankMap* ranks;
    std::vector<std::string> repetitions;
  };
  std::vector<SharedMap> maps;
  bool shows_plan = false;
  for (const JobRun& run : runs) {
    if (run.placement != placement.name) continue;
    shows_plan = shows_plan || run.order.state == order_mismatch;
    if (run.ranks.empty() || run.order.state == order_unverified) continue;
    auto map = std::ranges::find_if(maps, [&](const SharedMap& other) {
      return std::ranges::equal(*other.ranks, run.ranks, {}, &Rank::host, &Rank::host);
    });
    if (map == maps.end()) map = maps.insert(maps.end(), {&run.ranks, {}});
    map->repetitions.push_back(std::to_string(run.repetition));
  }
  if ((maps.empty() || shows_plan) && !placement.hosts.empty()) {
    add_rank_map(section, placement, rank_map_of(placement.hosts), !placement.ranks_known,
                 "as planned");
  }
  for (const SharedMap& map : maps) {
    add_rank_map(section, placement, *map.ranks, false,
                 fmt::format("in {} {}", map.repetitions.size() == 1 ? "run" : "runs",
                             join(map.repetitions, ", ")));
  }
}

// Runs with the same finding share a row.
Table order_checks(const std::vector<JobRun>& runs) {
  Table table{{"placement", "runs", "order", "evidence"}, {}};
  for (const JobRun& run : runs) {
    const std::string evidence = run.order.text.empty() ? "not checked" : run.order.text;
    const auto row = std::ranges::find_if(table.rows, [&](const std::vector<std::string>& cells) {
      return cells[0] == run.placement && cells[3] == evidence;
    });
    if (row == table.rows.end()) {
      table.rows.push_back(
          {run.placement, std::to_string(run.repetition), run.order.state, evidence});
    } else {
      (*row)[1] += ", " + std::to_string(run.repetition);
    }
  }
  return table;
}

}  // namespace

Section rank_map_section(const Evidence& evidence) {
  Section section{"Rank map"};
  if (!evidence.runs.empty() && !evidence.plan.candidate.hosts.empty())
    section.add(order_checks(evidence.runs));
  if (evidence.plan.baseline) add_rank_maps(section, *evidence.plan.baseline, evidence.runs);
  add_rank_maps(section, evidence.plan.candidate, evidence.runs);
  return section;
}

}  // namespace shakedown::report
