#include "formats/tool_lines.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/secrets.h"
#include "core/text.h"
#include "formats/line_prefixes.h"
#include "formats/log_line.h"

namespace shakedown::formats {
namespace {

constexpr std::size_t most_kept_messages = 20;
constexpr std::size_t longest_kept_message = 500;

ToolLine without_line_prefixes(std::string_view whole, bool all_labelled) {
  ToolLine line{.host = {}, .text = {}, .whole = whole};
  re2::StringPiece rest(whole.data(), whole.size());
  for (int count = 0; count < most_line_prefixes; ++count) {
    if (drop_line_timestamp(rest)) continue;
    if (!drop_host_label(rest, line.host, all_labelled && line.host.empty())) break;
  }
  line.text = {rest.data(), rest.size()};
  return line;
}

// A host name of letters alone looks like a tool's own "key: value", unless lines keep repeating
// it.
bool every_line_has_label(std::string_view head) {
  static const RE2 word_label(R"(^([\w.-]+):(?: |\r?$))", RE2::Latin1);
  std::map<std::string, int> uses;
  int lines = 0;
  for (const std::string_view line : split(head.substr(0, head.rfind('\n')), '\n')) {
    std::string word;
    re2::StringPiece rest(line.data(), line.size());
    drop_line_timestamp(rest);
    if (trim({rest.data(), rest.size()}).empty()) continue;
    if (!RE2::PartialMatch(rest, word_label, &word)) return false;
    ++uses[word];
    ++lines;
  }
  return lines > 0 && static_cast<int>(uses.size()) * 2 <= lines;
}

}  // namespace

ToolLines::ToolLines(TextSource& source)
    : source_(source), all_labelled_(every_line_has_label(source.head())) {}

std::optional<ToolLine> ToolLines::next() {
  while (const auto text = source_.next_line()) {
    if (text->empty()) continue;
    ToolLine line = without_line_prefixes(without_colour(*text, uncoloured_), all_labelled_);
    if (trim(line.text).empty()) continue;
    line.number = source_.line_number();
    line.unfinished = source_.line_was_unfinished();
    return line;
  }
  return std::nullopt;
}

bool mentions(std::string_view head, const std::string& pattern) {
  std::string uncoloured;
  return RE2::PartialMatch(without_colour(head, uncoloured), RE2("(?m)" + pattern, RE2::Latin1));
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

}  // namespace shakedown::formats
