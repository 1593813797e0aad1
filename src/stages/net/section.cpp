#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "core/text.h"
#include "document/cells.h"
#include "stages/net/notes.h"
#include "stages/net/stage.h"
#include "stages/net/tables.h"

namespace shakedown::net {
namespace {

// More would be too small to see or point at.
constexpr std::size_t most_map_rows = 32;

// Hosts in the order of the tree. Neighbours share a row where there are many.
struct MapRows {
  std::vector<HeatMap::Item> items;
  std::map<std::string, std::size_t> row_of;
};

MapRows map_rows_of(const PilotPlan& plan) {
  struct Sited {
    std::string zone;
    std::vector<std::string> path;
    std::string name;
  };
  std::vector<Sited> hosts;
  MapRows rows;
  for (const Placement& side : {plan.baseline.value_or(Placement{}), plan.candidate}) {
    for (const Host& host : side.hosts) {
      if (!rows.row_of.emplace(host.name, 0).second) continue;
      hosts.push_back({host.zone.value_or(""), {}, host.name});
      if (side.paths.contains(host.name)) hosts.back().path = side.paths.at(host.name);
    }
  }
  std::ranges::sort(hosts, [](const Sited& left, const Sited& right) {
    if (left.zone == right.zone && left.path == right.path)
      return natural_less(left.name, right.name);
    return std::tie(left.zone, left.path) < std::tie(right.zone, right.path);
  });
  const bool one_zone = hosts.empty() || hosts.front().zone == hosts.back().zone;
  const std::size_t per_row = (hosts.size() + most_map_rows - 1) / most_map_rows;
  std::size_t in_row = 0;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    const Sited& host = hosts[i];
    const std::string group = one_zone && !host.path.empty() ? host.path.back() : host.zone;
    if (i == 0 || ++in_row == per_row || host.zone != hosts[i - 1].zone) {
      rows.items.push_back({host.name, group});
      in_row = 0;
    }
    rows.row_of[host.name] = rows.items.size() - 1;
  }
  return rows;
}

void add_pair_map(Section& section, const MapRows& rows, const NetResult& net,
                  const PairFigure& figure) {
  const double sign = figure.is_time ? 1 : -1;
  const auto text_of = [&](double badness) {
    const double value = std::exp(sign * badness);
    return figure.is_time ? microseconds_or_unknown(value) : format_bandwidth({value});
  };
  std::map<std::pair<std::size_t, std::size_t>, std::pair<double, const Link*>> worst;
  for (const Link& link : net.pairs) {
    const double value = figure.of(link).value_or(0);
    if (value <= 0 || !rows.row_of.contains(link.from) || !rows.row_of.contains(link.to)) continue;
    const std::pair badness{sign * std::log(value), &link};
    auto& cell = worst.try_emplace({rows.row_of.at(link.from), rows.row_of.at(link.to)}, badness)
                     .first->second;
    if (badness.first > cell.first) cell = badness;
  }
  if (worst.empty()) return;
  const auto [best, last] =
      std::ranges::minmax_element(worst, {}, [](const auto& cell) { return cell.second.first; });
  const double least = best->second.first;
  // Pairs that are all alike must not look as if they differed.
  const double most = std::max(last->second.first, least + std::log(3.0));
  HeatMap map{.items = rows.items, .best = text_of(least), .worst = text_of(most)};
  for (const auto& [place, cell] : worst) {
    const auto [badness, link] = cell;
    const auto shade =
        static_cast<std::size_t>((badness - least) / (most - least) * HeatMap::shade_count);
    map.cells.push_back({place.first, place.second, std::min(shade, HeatMap::shade_count - 1),
                         fmt::format("{} to {}: {}", link->from, link->to, text_of(badness))});
  }
  const bool shares_rows = rows.items.size() < rows.row_of.size();
  section.add(Plot{
      .title = figure.title,
      .caption = fmt::format("Darker is worse, on a log scale. Blank: no figure.{}",
                             shares_rows ? " A cell is the worst pair of neighbouring hosts." : ""),
      .half_width = true,
      .chart = std::move(map)});
}

RangeChart::Row latency_row(const std::string& label, Series series, const Distribution& us) {
  const auto text = microseconds_or_unknown;
  return {.label = label,
          .series = series,
          .value = us.median / 1e6,
          .bar = us.p99 ? std::optional(Span{us.median / 1e6, *us.p99 / 1e6}) : std::nullopt,
          .whisker = Span{us.min / 1e6, us.max / 1e6},
          .hover = fmt::format("{}: fastest {}, median {}, p95 {}, p99 {}, slowest {}; {} samples",
                               label, text(us.min), text(us.median), text(us.p95), text(us.p99),
                               text(us.max), us.samples)};
}

void add_latency_tails(Section& section, const NetResult& net) {
  RangeChart chart{
      .axis = {.label = "round trip (log scale)", .unit = Axis::Unit::seconds, .logarithmic = true},
      .legend = {"idle", "under load"}};
  for (const Link& link : net.zone_pairs) {
    const std::string name =
        link.from == link.to ? "inside " + link.from : link.from + " to " + link.to;
    if (link.rtt_us) chart.rows.push_back(latency_row(name, Series::baseline, *link.rtt_us));
    if (link.loaded_rtt_us) {
      chart.rows.push_back(latency_row(name + ", loaded", Series::candidate, *link.loaded_rtt_us));
    }
  }
  if (chart.rows.empty()) return;
  section.add(Plot{
      .title = "Latency tails",
      .caption = "Marker: median. Bar: median to p99, where it is known. Line: fastest to slowest.",
      .chart = std::move(chart)});
}

}  // namespace

Section network_section(const Evidence& evidence) {
  Section section{"Network"};
  if (!evidence.net) return section;
  std::vector<TitledTable> tables = net_tables(*evidence.net);
  if (tables.empty()) return section;
  section.add(
      Paragraph{"Round trips and throughput for each pair of zones, in each direction. "
                "A zone paired with itself is the control."});
  section.add(std::move(tables.front().table));
  if (evidence.net->slow_host_search)
    section.add(Paragraph{join(slow_host_sentences(*evidence.net), " ")});
  section.add(Paragraph{join(net_notes(*evidence.net), " ")});
  const MapRows rows = map_rows_of(evidence.plan);
  for (const PairFigure& figure : pair_figures())
    add_pair_map(section, rows, *evidence.net, figure);
  add_latency_tails(section, *evidence.net);
  for (auto each = tables.begin() + 1; each != tables.end(); ++each) {
    section.add(FoldedTable{each->title, std::move(each->table)});
  }
  return section;
}

}  // namespace shakedown::net
