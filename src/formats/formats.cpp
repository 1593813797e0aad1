#include "formats/formats.h"

#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <string_view>
#include <vector>

#include "core/text.h"
#include "formats/capacity.h"
#include "formats/fault_trace.h"
#include "formats/hosts/dcgm.h"
#include "formats/hosts/libfabric.h"
#include "formats/hosts/nvidia_smi.h"
#include "formats/hosts/xid.h"
#include "formats/links/iperf3.h"
#include "formats/links/nvbandwidth.h"
#include "formats/links/osu.h"
#include "formats/links/ping.h"
#include "formats/links/sockperf.h"
#include "formats/nccl/nccl_log_reader.h"
#include "formats/nccl/nccl_tests_parts.h"
#include "formats/nccl/nccl_tests_reader.h"
#include "formats/steps/metrics.h"
#include "formats/steps/step_log_reader.h"
#include "formats/tool_lines.h"
#include "formats/topology/topology_file.h"
#include "formats/trace/trace_reader.h"
#include "text/encoding.h"

namespace shakedown::formats {
namespace {

struct FileFormat {
  const char* kind;
  bool (*claims)(std::string_view head);
};

// The first to claim a file has it.
// clang-format off
const std::vector<FileFormat> file_formats = {
    {"step-log", is_event_file},
    {"step-log", is_wandb_history},
    {"trace", is_trace},
    {"nccl-tests", claims_nccl_tests},
    {"nccl-log", claims_nccl_log},
    {"fault-trace", claims_fault_trace},
    {"capacity", claims_capacity},
    {"topology", claims_topology},
};

// Jobs print these on their way, so they come last, and yield to a text with steps.
const std::vector<FileFormat> tool_formats = {
    {"dcgm", claims_dcgm},
    {"nvbandwidth", claims_nvbandwidth},
    {"osu", claims_osu},
    {"iperf3", claims_iperf3},
    {"sockperf", claims_sockperf},
    {"ping", claims_ping},
    {"libfabric", claims_libfabric},
    {"nvidia-smi", claims_nvidia_smi},
    {"xid", claims_xid},
};
// clang-format on

bool head_has_steps(std::string_view head) {
  StepLogReader reader("", std::nullopt);
  try {
    for (const std::string_view line : split(head, '\n')) {
      reader.read_line(line, 1);
      if (!reader.log().records.empty()) return true;
    }
  } catch (const Error&) {
    return true;
  }
  return false;
}

bool is_job_preamble_kind(std::string_view kind) {
  return kind == "nvidia-smi" || kind == "libfabric";
}

// A long text that has the tool's lines only at its start is a job's preamble.
bool is_only_a_preamble(const FileFormat& format, std::string_view head) {
  constexpr std::size_t long_head_bytes = std::size_t{250} << 10;
  if (head.size() < long_head_bytes || !is_job_preamble_kind(format.kind)) return false;
  const std::string_view rest = head.substr(head.size() / 2);
  const bool goes_on =
      format.claims(rest) || contains(rest, "Product Name") || contains(rest, "<product_name>");
  const std::string_view first_line = head.substr(0, head.find('\n'));
  const bool is_csv = contains(first_line, ", ") && format.claims(first_line);
  return !goes_on && !is_csv;
}

void add_tool_kinds(std::string_view text, std::set<std::string>& kinds) {
  for (const FileFormat& format : tool_formats) {
    // A timestamp can look like the kernel's, so only an Xid itself counts here.
    const bool found = format.claims == claims_xid ? mentions(text, R"((?:NVRM: +|\bS)Xid \()")
                                                   : format.claims(text);
    if (found) kinds.insert(format.kind);
  }
}

void add_kinds_in_whole_file(const std::string& path, bool with_steps,
                             std::set<std::string>& kinds) {
  constexpr std::size_t most_searched_bytes = std::size_t{16} << 20;
  constexpr std::size_t overlap_bytes = 512;
  TextSource again(path);
  std::string text;
  for (std::size_t searched = 0; searched < most_searched_bytes;) {
    const std::string_view block = again.next_block();
    if (block.empty()) return;
    searched += block.size();
    text.erase(0, text.size() - std::min(text.size(), overlap_bytes));
    text += block;
    add_tool_kinds(text, kinds);
    if (with_steps && head_has_steps(text)) {
      kinds.insert(step_log_kind);
      return;
    }
  }
}

}  // namespace

std::vector<std::string> known_kinds() {
  std::set<std::string> kinds = {step_log_kind};
  for (const FileFormat& format : file_formats) kinds.insert(format.kind);
  for (const FileFormat& format : tool_formats) kinds.insert(format.kind);
  return {kinds.begin(), kinds.end()};
}

std::string kind_of(const TextSource& text) {
  for (const FileFormat& format : file_formats) {
    if (format.claims(text.head())) return format.kind;
  }
  for (const FileFormat& format : tool_formats) {
    if (!format.claims(text.head()) || is_only_a_preamble(format, text.head())) continue;
    return head_has_steps(text.head()) ? step_log_kind : format.kind;
  }
  // A job may print any amount before its first step.
  return step_log_kind;
}

bool is_document_kind(std::string_view head) {
  static const RE2 opening(R"(^\s*(?:\[\s*)?\{\s*")", RE2::Latin1);
  if (!RE2::PartialMatch(head, opening)) return claims_topology(head);
  return is_trace(head) || is_nccl_tests_json(head) || claims_fault_trace(head) ||
         claims_capacity(head) || claims_topology(head);
}

FileKinds kinds_of_file(const std::string& path, const TextSource& text) {
  std::string kind = kind_of(text);
  std::set<std::string> found;
  const bool is_tool = std::ranges::any_of(
      tool_formats, [&](const FileFormat& format) { return kind == format.kind; });
  std::error_code ignored;
  if (is_tool && path != "-" && std::filesystem::is_regular_file(path, ignored)) {
    add_kinds_in_whole_file(path, is_job_preamble_kind(kind), found);
  } else if (is_tool || kind == step_log_kind || kind.starts_with("nccl-")) {
    add_tool_kinds(text.head(), found);
  }
  if (found.contains(step_log_kind)) kind = step_log_kind;
  if (kind == step_log_kind || !is_tool) std::erase_if(found, is_job_preamble_kind);
  found.erase(kind);
  return {kind, {found.begin(), found.end()}};
}

}  // namespace shakedown::formats
