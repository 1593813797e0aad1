#include "formats/hosts/libfabric.h"

#include <re2/re2.h>

#include <cmath>
#include <utility>

#include "core/text.h"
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

}  // namespace shakedown::formats
