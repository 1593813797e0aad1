#include "formats/hosts/libfabric.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/text.h"
#include "document/cells.h"
#include "formats/format.h"
#include "formats/tool_lines.h"

namespace shakedown::formats {
namespace {

struct FabricParser {
  void read(const ToolLine& line) {
    static const RE2 error(
        R"(fi_\w+(?:\(\))?:.*(?: -\d+|ret=-?\d+)|\[error\]|failed to connect|Data corruption)",
        RE2::Latin1);
    static const RE2 field(R"(([\w ]+?):(?: +(\S.*))?)", RE2::Latin1);
    const std::string_view text = trim(line.text);
    if (is_libfabric_debug_line(line.whole)) return;
    std::string key;
    std::string value;
    if (contains(text, "usec/xfer")) {
      pingpong = awaits_row = true;
    } else if (RE2::PartialMatch(text, error)) {
      pingpong = pingpong || contains(text, "pingpong");
      keep_message(report.errors, text);
    } else if (RE2::FullMatch(text, field, &key, &value)) {
      read_field(key, printable(value));
    } else if (!read_row(text) && line.unfinished) {
      stops_early = true;
    }
  }

  bool read_row(std::string_view text) {
    static const RE2 row(R"((\d{1,9}(?:\.\d+)?)([kmg]?) +\S+ +=?\S+ +\S+ +[\d.]+s)"
                         R"( *(\d+\.\d\d) *(\d+\.\d\d) +\d+\.\d+)",
                         RE2::Latin1);
    double size = 0;
    std::string unit;
    PingpongRow result;
    if (!RE2::FullMatch(text, row, &size, &unit, &result.gb_per_s, &result.transfer_us)) {
      return false;
    }
    const auto power = static_cast<double>(std::string_view(" kmg").find(unit));
    result.size_bytes = static_cast<std::uint64_t>(size * std::pow(1024, power));
    result.gb_per_s /= 1000;
    report.rows.push_back(result);
    pingpong = true;
    awaits_row = false;
    return true;
  }

  void read_field(const std::string& key, const std::string& value) {
    if (key == "libfabric") report.libfabric_version = value;
    if (value.empty()) return read_heading(key);
    if (key == "provider" || key == "prov_name") {
      if (key == "provider") {
        verbose = {};
        open_entry = true;
      }
      verbose.host = host;
      verbose.provider = value;
      report.entries.push_back(std::exchange(verbose, {}));
    } else if (key == "version" && !listed.empty()) {
      // `fi_info -l` heads each provider's version with its name.
      report.entries.push_back(
          {.host = host, .provider = std::exchange(listed, {}), .provider_version = value});
    } else if (heading.empty() || key == "prov_version" || key == "api_version") {
      if (!report.entries.empty()) read_detail(key, value, report.entries.back());
    } else if (key == "name" && heading == "fi_domain_attr") {
      verbose.domain = value;
    } else if (key == "name" && heading == "fi_fabric_attr") {
      verbose.fabric = value;
    } else if (key == "type" && heading == "fi_ep_attr") {
      verbose.endpoint_type = value;
    }
    if (key == "provider") heading.clear();
  }

  void read_heading(const std::string& name) {
    if (name == "fi_info") open_entry = true;
    if (name.starts_with("fi_")) {
      heading = name;
    } else if (!open_entry) {
      listed = name;
    }
  }

  void read_detail(const std::string& key, const std::string& value, FabricEntry& entry) {
    if (key == "fabric") entry.fabric = value;
    if (key == "domain") entry.domain = value;
    if (key == "type") entry.endpoint_type = value;
    if (key == "version" || key == "prov_version") entry.provider_version = value;
    const bool whole_protocol =
        key == "protocol" && !std::string_view("FI_PROTO_").starts_with(value);
    if (whole_protocol || key == "prov_version") open_entry = false;
  }

  std::string host;
  LibfabricReport report;
  // With -v, the provider's name comes last.
  FabricEntry verbose;
  std::string heading;
  std::string listed;
  bool pingpong = false;
  bool open_entry = false;
  bool awaits_row = false;
  bool stops_early = false;
};

}  // namespace

bool is_libfabric_debug_line(std::string_view line) {
  static const RE2 mark(R"(libfabric:\d+:\S*\(\):\d+<\w+> )", RE2::Latin1);
  return contains(line, "libfabric:") && RE2::PartialMatch(line, mark);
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
    for (const std::string& error : part.errors) {
      keep_message(report.errors, parser.host.empty() ? error : parser.host + ": " + error);
    }
    if (parser.open_entry || parser.awaits_row || parser.stops_early) report.complete = false;
  }
  if (text.gzip_was_cut_off()) report.complete = false;
  return report;
}

namespace {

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
  std::optional<double> fastest_us;
  std::optional<double> peak;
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
  const bool complete = report.complete && report.errors.empty();
  return answer.with(
      PingpongSummary{report.tool, report.rows.size(), fastest_us, peak, report.errors, complete},
      complete);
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

Format libfabric_format() {
  return {"libfabric", claims_libfabric, inspect_libfabric, Format::Role::preamble};
}

}  // namespace shakedown::formats
