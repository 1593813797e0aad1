#include "inspect/kinds.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <string_view>

#include "core/text.h"
#include "formats/steps/step_log_reader.h"

// Every format, by the folder and the name of its function NAME_format(). The first to claim a
// file has it.
// clang-format off
#define SHAKEDOWN_FORMATS(FORMAT) \
  FORMAT(inspect, step_log) \
  FORMAT(inspect, trace) \
  FORMAT(inspect, nccl_tests) \
  FORMAT(inspect, nccl_log) \
  FORMAT(inspect, fault_trace) \
  FORMAT(inspect, capacity) \
  FORMAT(formats, ibnetdiscover) \
  FORMAT(inspect, topology) \
  FORMAT(formats, dcgm) \
  FORMAT(formats, nvbandwidth) \
  FORMAT(formats, osu) \
  FORMAT(formats, perftest) \
  FORMAT(formats, iperf3) \
  FORMAT(formats, sockperf) \
  FORMAT(formats, ping) \
  FORMAT(formats, libfabric) \
  FORMAT(formats, nvidia_smi) \
  FORMAT(formats, xid)
#define SHAKEDOWN_DECLARE_FORMAT(folder, name) namespace shakedown::folder { Format name##_format(); }
#define SHAKEDOWN_LIST_FORMAT(folder, name) folder::name##_format(),
// clang-format on
SHAKEDOWN_FORMATS(SHAKEDOWN_DECLARE_FORMAT)

namespace shakedown::inspect {
namespace {

const std::vector<Format>& all_formats() {
  static const std::vector<Format> all = {SHAKEDOWN_FORMATS(SHAKEDOWN_LIST_FORMAT)};
  return all;
}

const Format& format_of(const std::string& kind) {
  const auto found = std::ranges::find(all_formats(), kind, &Format::kind);
  if (found != all_formats().end()) return *found;
  throw bad_input({}, "there is no kind " + in_quotes(kind),
                  "use one of " + join(known_kinds(), ", "));
}

bool is_job_preamble_kind(const std::string& kind) {
  return format_of(kind).role == Format::Role::preamble;
}

bool head_has_steps(std::string_view head) {
  formats::StepLogReader reader("", std::nullopt);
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

// A long text that has the tool's lines only at its start is a job's preamble.
bool is_only_a_preamble(const Format& format, std::string_view head) {
  constexpr std::size_t long_head_bytes = std::size_t{250} << 10;
  if (head.size() < long_head_bytes || format.role != Format::Role::preamble) return false;
  const std::string_view rest = head.substr(head.size() / 2);
  const bool goes_on =
      format.claims(rest) || contains(rest, "Product Name") || contains(rest, "<product_name>");
  const std::string_view first_line = head.substr(0, head.find('\n'));
  const bool is_csv = contains(first_line, ", ") && format.claims(first_line);
  return !goes_on && !is_csv;
}

void add_tool_kinds(std::string_view text, std::set<std::string>& kinds) {
  for (const Format& format : all_formats()) {
    if (format.role == Format::Role::file) continue;
    if ((format.occurs_in ? format.occurs_in : format.claims)(text)) kinds.insert(format.kind);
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
  std::set<std::string> kinds;
  for (const Format& format : all_formats()) kinds.insert(format.kind);
  return {kinds.begin(), kinds.end()};
}

std::string kind_of(const TextSource& text) {
  for (const Format& format : all_formats()) {
    if (!format.claims(text.head()) || is_only_a_preamble(format, text.head())) continue;
    const bool yields = format.role != Format::Role::file && head_has_steps(text.head());
    return yields ? step_log_kind : format.kind;
  }
  // A job may print any amount before its first step.
  return step_log_kind;
}

bool can_be_read_again(const std::string& path) {
  std::error_code unreadable;
  return path != "-" && std::filesystem::is_regular_file(path, unreadable);
}

FileKinds kinds_of_file(const std::string& path, const TextSource& text) {
  std::string kind = kind_of(text);
  std::set<std::string> found;
  const bool is_tool = format_of(kind).role != Format::Role::file;
  if (is_tool && can_be_read_again(path)) {
    add_kinds_in_whole_file(path, is_job_preamble_kind(kind), found);
  } else if (is_tool || kind == step_log_kind || kind.starts_with("nccl-")) {
    add_tool_kinds(text.head(), found);
  }
  if (found.contains(step_log_kind)) kind = step_log_kind;
  if (kind == step_log_kind || !is_tool) std::erase_if(found, is_job_preamble_kind);
  found.erase(kind);
  return {kind, {found.begin(), found.end()}};
}

Inspection inspect_as(const std::string& kind, TextSource& text) {
  return format_of(kind).inspect(text);
}

}  // namespace shakedown::inspect
