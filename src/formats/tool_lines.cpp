#include "formats/tool_lines.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/secrets.h"
#include "core/text.h"
#include "formats/log_line.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

constexpr std::size_t most_kept_messages = 20;
constexpr std::size_t longest_kept_message = 500;
constexpr std::size_t largest_tool_document_bytes = std::size_t{256} << 20;

// A host name of letters alone looks like a tool's own "key: value", unless lines keep repeating
// it.
bool every_line_has_label(std::string_view head) {
  static const Regex word_label(R"(^([\w.-]+):(?: |\r?$))");
  std::set<std::string_view> labels;
  std::size_t lines = 0;
  for (std::string_view line : split(head.substr(0, head.rfind('\n')), '\n')) {
    take_timestamp(line);
    if (trim(line).empty()) continue;
    const Groups word = word_label.search(line);
    if (!word) return false;
    labels.insert(word[1]);
    ++lines;
  }
  return lines > 0 && labels.size() * 2 <= lines;
}

}  // namespace

void read_tool_lines(TextSource& source, const std::function<void(const ToolLine&)>& read) {
  const bool all_labelled = every_line_has_label(source.head());
  const std::string file = source.where().file;
  std::string uncoloured;
  while (const auto text = source.next_line()) {
    if (text->empty()) continue;
    const std::string_view whole = without_colour(*text, uncoloured);
    const auto [host, own] = split_line_prefixes(whole, all_labelled);
    if (trim(own).empty()) continue;
    read({host, own, whole, file, source.line_number(), source.line_was_unfinished()});
  }
}

bool ToolJson::read(const ToolLine& line) {
  static const Regex opening(R"(^\{\s*(?:"|$))");
  static const Regex json_line(
      R"(^(?:["{}\],]|\[\s*(?:["{\[\]]|$)|(?:[-+.\deE]+|true|false|null),?$))");
  std::string_view text = trim(line.text);
  if (!(json_.is_open() ? json_line : opening).is_in(text)) return false;
  // The next run starts where the one before was cut off.
  if (json_.is_open() && indented_ && line.text.starts_with('{')) end_document();
  if (!json_.is_open()) json_ = JsonGatherer(std::string(line.file));
  indented_ = line.text.starts_with("\t") || line.text.starts_with("  ");
  while (!text.empty()) {
    if (!json_.is_open()) text.remove_prefix(std::min(text.find('{'), text.size()));
    if (text.empty()) break;
    json_.add(text, line.number);
    if (json_.size() > largest_tool_document_bytes) {
      throw bad_input({std::string(line.file), line.number}, "the JSON is larger than 256 MiB",
                      "save the tool's text output instead");
    }
    if (!json_.is_open()) end_document();
  }
  return true;
}

void ToolJson::end_document() {
  const bool whole = !json_.is_open();
  json_.close();
  documents_.push_back({json_.take().value, whole});
}

std::vector<ToolDocument> ToolJson::take(bool last) {
  if (last && json_.is_open()) end_document();
  return std::exchange(documents_, {});
}

bool mentions(std::string_view head, const std::string& pattern) {
  std::string uncoloured;
  return Regex("(?m)" + pattern).is_in(without_colour(head, uncoloured));
}

std::string printable(std::string_view text) {
  std::string shown = own_secrets::clean(trim(text)).substr(0, longest_kept_message);
  std::ranges::replace_if(
      shown, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return shown;
}

void keep_message(std::vector<std::string>& messages, std::string_view message) {
  if (messages.size() >= most_kept_messages) return;
  std::string shown = printable(message);
  if (!shown.empty() && std::ranges::find(messages, shown) == messages.end()) {
    messages.push_back(std::move(shown));
  }
}

std::string pci_address_in(std::string_view text) {
  static const Regex address(R"([[:xdigit:]]{4}:[[:xdigit:]]{2}:[[:xdigit:]]{2})");
  const Groups found = address.search(text);
  return found ? to_lower(found[0]) : "";
}

}  // namespace shakedown::formats
