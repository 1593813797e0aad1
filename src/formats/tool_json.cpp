#include "formats/tool_json.h"

#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "core/text.h"

namespace shakedown::formats {

bool ToolJson::read(const ToolLine& line) {
  static const RE2 opening(R"(^\{\s*(?:"|$))", RE2::Latin1);
  static const RE2 json_line(
      R"(^(?:["{}\],]|\[\s*(?:["{\[\]]|$)|(?:[-+.\deE]+|true|false|null),?$))", RE2::Latin1);
  std::string_view text = trim(line.text);
  if (!RE2::PartialMatch(text, json_.is_open() ? json_line : opening)) return false;
  // The next run starts where the one before was cut off.
  if (json_.is_open() && indented_ && line.text.starts_with('{')) end_document();
  indented_ = line.text.starts_with("\t") || line.text.starts_with("  ");
  while (!text.empty()) {
    if (!json_.is_open()) text.remove_prefix(std::min(text.find('{'), text.size()));
    if (text.empty()) break;
    json_.add(text, line.number);
    if (json_.size() > largest_document_bytes) {
      throw bad_input({file_, line.number}, "the JSON is larger than 256 MiB",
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

}  // namespace shakedown::formats
