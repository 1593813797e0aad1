#include "formats/rank_lines.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "formats/hosts_file.h"
#include "formats/nccl/nccl_log_reader.h"
#include "formats/prefixed_document.h"
#include "text/csv.h"
#include "text/json_text.h"

namespace shakedown::formats {
namespace {

const std::string rank_map_advice =
    "give a rank map or a hosts file as `shakedown place` writes it";

// The rows of a rank map, in any order.
class RankRows {
 public:
  void add(std::string_view rank, const std::string& host, const Location& where) {
    const std::optional<std::int64_t> number = parse_integer(rank);
    if (!number || *number < 0)
      throw bad_input(where, in_quotes(rank) + " is not a rank", rank_map_advice);
    if (!can_name_a_host(host))
      throw bad_input(where, in_quotes(host) + " is not a host name", rank_map_advice);
    if (!hosts_.emplace(*number, host).second) {
      throw bad_input(where, fmt::format("rank {} is listed twice", *number),
                      "list each rank once");
    }
  }

  topology::IntendedOrder order(const std::string& file) const {
    topology::IntendedOrder intended;
    for (const auto& [rank, host] : hosts_) {
      if (rank != std::ssize(intended.ranks)) break;
      intended.ranks.push_back({.rank = static_cast<int>(rank), .host = host});
    }
    if (!hosts_.empty() && intended.ranks.size() == hosts_.size()) return intended;
    throw bad_input({file}, fmt::format("rank {} is missing", intended.ranks.size()),
                    rank_map_advice);
  }

 private:
  std::map<std::int64_t, std::string> hosts_;
};

topology::IntendedOrder order_in_json(TextSource source) {
  const JsonDocument document = read_json(source);
  const JsonValue& top = document.value;
  RankRows rows;
  for (const JsonValue& rank : top.is_array() ? top : member(top, "ranks")) {
    rows.add(member(rank, "rank").dump(), text_member(rank, "host").value_or(""), document.where);
  }
  const JsonValue& slots = member(member(top, "plan"), "gpus_per_host");
  if (member(top, "ranks").is_null() && slots.is_number_unsigned() && slots <= 4096) {
    int rank = 0;
    for (const JsonValue& host : member(top, "order")) {
      for (int slot = 0; slot < slots.get<int>(); ++slot) {
        rows.add(std::to_string(rank++), host.is_string() ? host.get<std::string>() : "",
                 document.where);
      }
    }
  }
  return rows.order(document.where.file);
}

struct RankColumns {
  char separator = ',';
  std::size_t rank = 0;
  std::size_t host = 0;
};

std::optional<RankColumns> rank_columns_of(std::string_view header) {
  for (const char separator : {',', ';', '\t'}) {
    const auto rank = column_of("rank", header, separator);
    const auto host = column_of("host", header, separator);
    if (rank && host) return RankColumns{separator, *rank, *host};
  }
  return std::nullopt;
}

// A CSV file or a rankfile. Nothing if the text is neither.
std::optional<topology::IntendedOrder> order_in_rank_table(TextSource source) {
  static const RE2 rankfile_line{R"((?i)\s*rank\s+(\S+?)\s*=\s*(\S+).*)"};
  std::optional<RankColumns> columns;
  std::optional<RankRows> rows;
  while (const std::optional<std::string_view> line = source.next_line()) {
    if (line->find_first_not_of(" \t,;") == std::string_view::npos || trim(*line).starts_with('#'))
      continue;
    std::string rank;
    std::string host;
    if (!rows && to_lower(*line).starts_with("sep=")) continue;
    if (!rows && (columns = rank_columns_of(*line))) {
      rows.emplace();
    } else if (columns) {
      std::vector<std::string> cells = split_cells(*line, columns->separator);
      cells.resize(std::max({cells.size(), columns->rank + 1, columns->host + 1}));
      rows->add(cells[columns->rank], cells[columns->host], source.where());
    } else if (RE2::FullMatch(*line, rankfile_line, &rank, &host)) {
      if (!rows) rows.emplace();
      rows->add(rank, host, source.where());
    } else if (rows) {
      throw bad_input(source.where(), "this is not of the form rank N=HOST", rank_map_advice);
    } else {
      break;
    }
  }
  return rows ? std::optional(rows->order(source.where().file)) : std::nullopt;
}

// A SLURM_HOSTFILE repeats a host for each of its ranks. Nothing if no host is repeated.
std::optional<topology::IntendedOrder> order_in_task_lines(const std::string& text) {
  topology::IntendedOrder intended;
  std::set<std::string> hosts;
  for (const std::string_view line : split(text, '\n')) {
    const std::string host{trim(split(line, '#').front())};
    if (host.empty()) continue;
    if (!can_name_a_host(host)) return std::nullopt;
    hosts.insert(host);
    intended.ranks.push_back({.rank = static_cast<int>(intended.ranks.size()), .host = host});
  }
  return hosts.size() < intended.ranks.size() ? std::optional(intended) : std::nullopt;
}

topology::IntendedOrder order_in_hosts_file(TextSource source) {
  topology::IntendedOrder intended{.hosts_only = true};
  Hosts hosts;
  for (const ListedHost& listed : read_listed_hosts(source)) {
    hosts.push_back(listed.host);
    if (listed.slots_given) intended.hosts_only = false;
    if (listed.host.address) intended.aliases.emplace(listed.host.name, *listed.host.address);
  }
  intended.ranks = rank_map_of(hosts);
  return intended;
}

}  // namespace

topology::IntendedOrder read_intended_order(const std::string& path) {
  const std::string text = read_text(open_document(path));
  if (starts_like_json(text)) return order_in_json(TextSource::from_string(path, text));
  if (auto order = order_in_rank_table(TextSource::from_string(path, text))) return *order;
  if (auto order = order_in_task_lines(text)) return *order;
  return order_in_hosts_file(TextSource::from_string(path, text));
}

std::vector<topology::SeenRank> probed_ranks_in(std::string_view text) {
  static const RE2 pattern{R"(shakedown-rank (\d{1,7}) of (\d{1,7}) on ([^\s"]+))"};
  std::vector<topology::SeenRank> seen;
  if (!contains(text, "shakedown-rank ")) return seen;
  re2::StringPiece rest{text};
  int rank = 0;
  int size = 0;
  for (std::string names; RE2::FindAndConsume(&rest, pattern, &rank, &size, &names);) {
    seen.push_back({rank, size > 0 ? std::optional(size) : std::nullopt, {}});
    for (const std::string_view name : split(names, ',')) seen.back().host_names.emplace_back(name);
  }
  return seen;
}

RankSightings read_rank_sightings(const std::vector<std::string>& paths) {
  RankSightings sightings;
  NcclLogReader nccl{list_briefly(paths)};
  for (const std::string& path : paths) {
    TextSource text{path};
    while (const std::optional<std::string_view> line = text.next_line()) {
      nccl.feed(*line);
      for (topology::SeenRank& rank : probed_ranks_in(*line))
        sightings.probed.push_back(std::move(rank));
    }
    nccl.note_end_of(text);
  }
  const NcclLog log = nccl.log();
  sightings.logged = topology::ranks_in(log);
  if (!log.processes.empty()) sightings.warnings = log.warnings;
  return sightings;
}

}  // namespace shakedown::formats
