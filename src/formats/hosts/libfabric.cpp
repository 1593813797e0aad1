#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/text.h"
#include "document/cells.h"
#include "formats/format.h"
#include "formats/hosts/host_tools.h"
#include "formats/tool_lines.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

struct FabricParser {
  void read(const ToolLine& line) {
    static const Regex error(
        R"(fi_\w+(?:\(\))?:.*(?: -\d+|ret=-?\d+)|\[error\]|failed to connect|Data corruption)");
    static const Regex field(R"(([\w ]+?):(?: +(\S.*))?)");
    const std::string_view text = trim(line.text);
    if (is_libfabric_debug_line(line.whole)) return;
    if (contains(text, "usec/xfer")) {
      pingpong = awaits_row = true;
    } else if (error.is_in(text)) {
      pingpong = pingpong || contains(text, "pingpong");
      keep_message(report.errors, text);
    } else if (const Groups entry = field.full_match(text)) {
      read_field(entry.text(1), printable(entry[2]));
    } else if (!read_row(text) && line.unfinished) {
      stops_early = true;
    }
  }

  bool read_row(std::string_view text) {
    static const Regex row(R"((\d{1,9}(?:\.\d+)?)([kmg]?) +\S+ +=?\S+ +\S+ +[\d.]+s)"
                           R"( *(\d+\.\d\d) *(\d+\.\d\d) +\d+\.\d+)");
    const Groups cells = row.full_match(text);
    if (!cells) return false;
    const auto power = static_cast<double>(std::string_view(" kmg").find(cells[2]));
    report.rows.push_back({static_cast<std::uint64_t>(cells.number(1) * std::pow(1024, power)),
                           cells.number(3) / 1000, cells.number(4)});
    pingpong = true;
    awaits_row = false;
    return true;
  }

  void read_field(const std::string& key, const std::string& value) {
    if (key == "libfabric") report.libfabric_version = value;
    if (value.empty()) return read_heading(key);
    if (key == "provider") {
      heading.clear();
      verbose_domain.clear();
      open_entry = true;
    }
    if (key == "provider" || key == "prov_name") {
      report.entries.push_back({.provider = value, .domain = std::exchange(verbose_domain, {})});
    } else if (key == "version" && !listed.empty()) {
      // `fi_info -l` heads each provider's version with its name.
      report.entries.push_back({.provider = std::exchange(listed, {})});
    } else if (key == "name" && heading == "fi_domain_attr") {
      verbose_domain = value;
    } else if (!report.entries.empty() && (heading.empty() || key == "prov_version")) {
      if (key == "domain") report.entries.back().domain = value;
      const bool whole_protocol =
          key == "protocol" && !std::string_view("FI_PROTO_").starts_with(value);
      if (whole_protocol || key == "prov_version") open_entry = false;
    }
  }

  void read_heading(const std::string& name) {
    if (name == "fi_info") open_entry = true;
    if (name.starts_with("fi_")) {
      heading = name;
    } else if (!open_entry) {
      listed = name;
    }
  }

  std::string host;
  LibfabricReport report;
  // With -v, the provider's name comes last.
  std::string verbose_domain;
  std::string heading;
  std::string listed;
  bool pingpong = false;
  bool open_entry = false;
  bool awaits_row = false;
  bool stops_early = false;
};

struct PingpongSummary {
  std::string tool;
  std::size_t rows = 0;
  std::optional<double> min_transfer_us, peak_gb_per_s;
  std::vector<std::string> errors;
  bool complete = false;
};
SHAKEDOWN_FIELDS(PingpongSummary, tool, rows, min_transfer_us, peak_gb_per_s, errors, complete)

struct FiInfoSummary {
  std::string tool;
  std::size_t entries = 0;
  std::set<std::string> providers;
  std::optional<std::string> libfabric_version;
  std::vector<std::string> errors;
  bool complete = false;
};
SHAKEDOWN_FIELDS(FiInfoSummary, tool, entries, providers, libfabric_version, errors, complete)

Inspection pingpong_inspection(const LibfabricReport& report) {
  PingpongSummary summary{.tool = report.tool,
                          .rows = report.rows.size(),
                          .errors = report.errors,
                          .complete = report.complete && report.errors.empty()};
  std::optional<double>& fastest_us = summary.min_transfer_us;
  std::optional<double>& peak = summary.peak_gb_per_s;
  ToolAnswer answer{.notes = report.errors};
  answer.table.header = {"size", "one way", "rate"};
  for (const PingpongRow& row : report.rows) {
    fastest_us = std::min(fastest_us.value_or(row.transfer_us), row.transfer_us);
    peak = std::max(peak.value_or(0), row.gb_per_s);
    answer.table.rows.push_back({format_size({row.size_bytes}),
                                 microseconds_or_unknown(row.transfer_us),
                                 gigabytes_cell(row.gb_per_s)});
  }
  answer.headline = peak ? fmt::format("fi_pingpong: {} one way at best, and up to {}",
                                       microseconds_or_unknown(fastest_us), gigabytes_cell(peak))
                         : "fi_pingpong gave no result";
  answer.notes.emplace_back(
      peak ? "One message is in flight on one device, so this is far below the fabric's rate."
           : "Start the server first, with the same provider, and check the firewall.");
  return answer.with(summary, summary.complete);
}

Inspection inspect_libfabric(TextSource& text) {
  const LibfabricReport report = read_libfabric(text);
  if (report.tool == "fi_pingpong") return pingpong_inspection(report);
  std::set<std::string> providers;
  for (const FabricEntry& entry : report.entries) providers.insert(entry.provider);
  ToolAnswer answer{.notes = report.errors};
  answer.headline = providers.empty()
                        ? "fi_info lists no provider"
                        : "fi_info lists " + list_briefly({providers.begin(), providers.end()});
  if (!report.libfabric_version.empty()) {
    const bool only_version = providers.empty() && report.errors.empty();
    answer.headline =
        (only_version ? "" : answer.headline + "; ") + "libfabric " + report.libfabric_version;
  }
  if (!report.errors.empty() || (!providers.empty() && !providers.contains("efa"))) {
    answer.notes.emplace_back(
        "If EFA is expected, check that the device is attached, its driver is loaded and the "
        "container sees /dev/infiniband.");
  }
  return answer.with(
      FiInfoSummary{report.tool, report.entries.size(), providers,
                    unless_empty(report.libfabric_version), report.errors, report.complete},
      report.complete);
}

}  // namespace

bool is_libfabric_debug_line(std::string_view line) {
  static const Regex mark(R"(libfabric:\d+:\S*\(\):\d+<\w+> )");
  return contains(line, "libfabric:") && mark.is_in(line);
}

bool claims_libfabric(std::string_view head) {
  return mentions(
      head,
      R"(provider: \S+\s*\n(?:.*\n){0,64}?.*\bfabric: |\bfi_info:\s*$|\bprov_name: |)"
      R"(\bfi_getinfo(?:\(\))?: (?:[^p].*)?-\d+|#sent +#ack|util/pingpong\.c|libfabric api: \d|)"
      R"(\b(?:efa|tcp|ofi_rxm):\s*\n.* version: \d+\.\d+\s*$)");
}

LibfabricReport read_libfabric(TextSource& text) {
  LibfabricReport report{.tool = "fi_info", .complete = true};
  for (const FabricParser& parser : read_by_host<FabricParser>(text)) {
    const LibfabricReport& part = parser.report;
    if (parser.pingpong) report.tool = "fi_pingpong";
    if (!part.libfabric_version.empty()) report.libfabric_version = part.libfabric_version;
    report.entries.insert(report.entries.end(), part.entries.begin(), part.entries.end());
    report.rows.insert(report.rows.end(), part.rows.begin(), part.rows.end());
    for (const std::string& error : part.errors)
      keep_message(report.errors, from_host(parser.host, error));
    if (parser.open_entry || parser.awaits_row || parser.stops_early) report.complete = false;
  }
  if (text.gzip_was_cut_off()) report.complete = false;
  return report;
}

Format libfabric_format() {
  return {"libfabric", claims_libfabric, inspect_libfabric, Format::Role::preamble};
}

}  // namespace shakedown::formats
