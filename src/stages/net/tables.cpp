#include "stages/net/tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "core/units.h"
#include "document/cells.h"

namespace shakedown::net {
namespace {

// Every direction of 8 hosts.
constexpr std::size_t most_host_pairs_shown = 56;
constexpr std::size_t worst_host_pairs_shown = 6;

using LinkFigure = std::function<std::optional<double>(const Link&)>;

std::optional<double> median_in(const std::optional<Distribution>& us) {
  return us ? std::optional(us->median) : std::nullopt;
}

std::string link_rate_cell(const std::optional<double>& bits_per_s) {
  return bits_per_s ? format_bandwidth(Bandwidth{*bits_per_s}) : unknown;
}

std::string percentile_cell(const std::optional<Estimate>& us) {
  if (!us) return unknown;
  const std::string value = microseconds_or_unknown(us->value);
  if (!us->low && !us->high) return value + " (no interval)";
  return fmt::format("{} ({} to {})", value, microseconds_or_unknown(us->low),
                     microseconds_or_unknown(us->high));
}

std::string retransmitted_cell(const std::optional<Retransmissions>& sent) {
  if (!sent) return unknown;
  return fmt::format("{} of {}", sent->retransmitted - sent->spurious, sent->segments);
}

void add_link_row(Table& table, const Link& link, const std::vector<std::string>& cells) {
  std::vector<std::string>& row = table.rows.emplace_back();
  row = {link.from, link.from == link.to ? link.to + " (control)" : link.to};
  row.insert(row.end(), cells.begin(), cells.end());
}

void add_round_trip_columns(Table& table, const std::vector<Link>& links, const std::string& title,
                            std::optional<Distribution> Link::*figure) {
  if (std::ranges::none_of(links, [&](const Link& link) { return (link.*figure).has_value(); })) {
    return;
  }
  table.header.insert(table.header.end(), {title + " median", "p99"});
  for (std::size_t i = 0; i < links.size(); ++i) {
    const std::optional<Distribution>& us = links[i].*figure;
    table.rows[i].push_back(us ? microseconds_or_unknown(us->median) : unknown);
    table.rows[i].push_back(us ? microseconds_or_unknown(us->p99) : unknown);
  }
}

void add_rate_column(Table& table, const std::vector<Link>& links, const std::string& title,
                     const LinkFigure& rate) {
  if (std::ranges::none_of(links, [&](const Link& link) { return rate(link).has_value(); })) return;
  table.header.push_back(title);
  for (std::size_t i = 0; i < links.size(); ++i) {
    table.rows[i].push_back(link_rate_cell(rate(links[i])));
  }
}

Table round_trip_detail_table(const std::vector<Link>& links) {
  Table table{.header = {"from", "to", "messages", "min", "median", "p99", "samples"}};
  for (const Link& link : links) {
    const auto add = [&](const std::string& kind, const std::optional<Distribution>& us,
                         const std::optional<RoundTripDetail>& detail) {
      if (!us || !detail) return;
      add_link_row(table, link,
                   {kind, microseconds_or_unknown(us->min), percentile_cell(detail->median_us),
                    percentile_cell(detail->p99_us), std::to_string(us->samples)});
    };
    add("small", link.rtt_us, link.rtt_detail);
    add("small, loaded", link.loaded_rtt_us, link.loaded_rtt_detail);
    for (const LargeRoundTrips& large : link.large) {
      add(format_size(Bytes{large.size_bytes}), large.rtt_us, large.rtt_detail);
    }
  }
  return table;
}

Table throughput_detail_table(const std::vector<Link>& links) {
  Table table{.header = {"from", "to", "run", "for", "mean", "p5", "p95", "retransmitted"}};
  for (const Link& link : links) {
    const auto add = [&](const std::string& kind, const std::optional<Throughput>& run) {
      if (!run) return;
      add_link_row(
          table, link,
          {kind, format_duration(Seconds{run->duration_s}), link_rate_cell(run->bits_per_s.value),
           link_rate_cell(run->p5_bits_per_s), link_rate_cell(run->over_time_bits_per_s.p95),
           retransmitted_cell(run->retransmissions)});
    };
    add("alone", link.alone);
    add("both ways", link.duplex);
    add("all at once", link.shared);
    add("sustained", link.sustained);
    add("paced", link.paced);
  }
  return table;
}

std::vector<Link> worst_host_pairs(const std::vector<Link>& links) {
  std::set<std::size_t> chosen;
  for (const PairFigure& figure : pair_figures()) {
    std::vector<std::pair<double, std::size_t>> ranked;
    for (std::size_t i = 0; i < links.size(); ++i) {
      const std::optional<double> value = figure.of(links[i]);
      if (value) ranked.emplace_back(figure.is_time ? *value : -*value, i);
    }
    std::ranges::sort(ranked, std::greater{});
    ranked.resize(std::min(ranked.size(), worst_host_pairs_shown));
    for (const auto& [value, i] : ranked) chosen.insert(i);
  }
  std::vector<Link> worst;
  worst.reserve(chosen.size());
  for (const std::size_t i : chosen) worst.push_back(links[i]);
  return worst;
}

// Without zones, the hosts that had the longer measurements stand in for them.
std::vector<Link> links_to_detail(const NetResult& result) {
  if (!result.zone_pairs.empty()) return result.zone_pairs;
  std::vector<Link> links;
  std::ranges::copy_if(result.pairs, std::back_inserter(links), [&](const Link& link) {
    return result.pairs.size() == 2 || link.duplex || link.paced || link.sustained ||
           !link.large.empty();
  });
  return links;
}

// A row for each link, between zones or between hosts. A figure that no link has gets no column.
Table net_table(const std::vector<Link>& links) {
  Table table{.header = {"from", "to"}, .rows = {}};
  for (const Link& link : links) add_link_row(table, link, {});
  add_round_trip_columns(table, links, "round trip", &Link::rtt_us);
  add_rate_column(table, links, "throughput", &Link::throughput_bits_per_s);
  add_rate_column(table, links, "all at once", &Link::shared_bits_per_s);
  add_rate_column(table, links, "in total", [](const Link& link) {
    return link.spread ? link.spread->shared_total_bits_per_s : std::nullopt;
  });
  add_round_trip_columns(table, links, "loaded", &Link::loaded_rtt_us);
  return table;
}

}  // namespace

const std::vector<PairFigure>& pair_figures() {
  static const std::vector<PairFigure> figures = {
      {"Median round trip by host pair", [](const Link& link) { return median_in(link.rtt_us); },
       true},
      {"Throughput by host pair, alone",
       [](const Link& link) { return link.throughput_bits_per_s; }, false},
      {"Median round trip by host pair, under load",
       [](const Link& link) { return median_in(link.loaded_rtt_us); }, true},
      {"Throughput by host pair, all at once",
       [](const Link& link) { return link.shared_bits_per_s; }, false}};
  return figures;
}

std::vector<TitledTable> net_tables(const NetResult& result) {
  const std::vector<Link> detailed = links_to_detail(result);
  const bool are_few = result.pairs.size() <= most_host_pairs_shown;
  std::vector<TitledTable> tables = {
      {"Zones", net_table(result.zone_pairs)},
      {"Round trips, with 95% bounds", round_trip_detail_table(detailed)},
      {"Throughput of one pair over time", throughput_detail_table(detailed)},
      {are_few ? "Hosts" : "The worst host pairs by each figure",
       net_table(are_few ? result.pairs : worst_host_pairs(result.pairs))}};
  std::erase_if(tables, [](const TitledTable& each) {
    return each.table.rows.empty() || each.table.header.size() == 2;
  });
  return tables;
}

}  // namespace shakedown::net
