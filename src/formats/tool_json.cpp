#include "formats/tool_json.h"

#include <re2/re2.h>

#include <utility>

#include "core/text.h"

namespace shakedown::formats {

bool ToolJson::read(const ToolLine& line) {
  static const RE2 opening(R"(^\{\s*(?:"|$))", RE2::Latin1);
  static const RE2 json_line(
      R"(^(?:["{}\],]|\[\s*(?:["{\[\]]|$)|(?:[-+.\deE]+|true|false|null),?$))", RE2::Latin1);
  const std::string_view text = trim(line.text);
  if (!RE2::PartialMatch(text, closers_.empty() ? opening : json_line)) return false;
  // The next run starts where the one before was cut off.
  if (!closers_.empty() && indented_ && line.text.starts_with('{')) end_document();
  indented_ = line.text.starts_with("\t") || line.text.starts_with("  ");
  follow(text, line.number);
  return true;
}

void ToolJson::follow(std::string_view text, std::size_t line_number) {
  bool in_string = false;
  bool escaped = false;
  for (const char letter : text) {
    if (closers_.empty()) {
      if (letter != '{') continue;
      first_line_ = line_number;
    }
    text_ += letter;
    if (in_string) {
      in_string = escaped || letter != '"';
      escaped = !escaped && letter == '\\';
    } else if (letter == '"') {
      in_string = true;
    } else if (letter == ',') {
      closable_ = text_.size() - 1;
    } else if (letter == '{' || letter == '[') {
      closers_ += letter == '{' ? '}' : ']';
      closable_ = text_.size();
    } else if (letter == '}' || letter == ']') {
      closers_.pop_back();
      closable_ = text_.size();
      if (closers_.empty()) end_document();
    }
    if (std::cmp_greater(closers_.size(), JsonText::deepest_nesting)) {
      throw bad_input({file_, line_number}, "the JSON is nested too deeply",
                      "check that this is the right file");
    }
  }
  if (text_.size() > largest_document_bytes) {
    throw bad_input({file_, line_number}, "the JSON is larger than 256 MiB",
                    "save the tool's text output instead");
  }
  if (!closers_.empty()) text_ += '\n';
}

void ToolJson::end_document() {
  const bool whole = closers_.empty();
  text_.resize(closable_);
  text_.append(closers_.rbegin(), closers_.rend());
  closers_.clear();
  try {
    TextSource source = TextSource::from_string(file_, std::exchange(text_, {}));
    documents_.push_back({read_json(source).value, whole});
  } catch (Error& error) {
    error.where.line += first_line_ - 1;
    throw;
  }
}

std::vector<ToolDocument> ToolJson::take(bool last) {
  if (last && !closers_.empty()) end_document();
  return std::exchange(documents_, {});
}

std::optional<double> number_member(const JsonValue& value, std::string_view key) {
  const JsonValue& number = member(value, key);
  return number.is_number() ? std::optional(number.get<double>()) : std::nullopt;
}

const JsonValue& array_member(const JsonValue& value, std::string_view key) {
  static const JsonValue none = JsonValue::array();
  const JsonValue& array = member(value, key);
  return array.is_array() ? array : none;
}

}  // namespace shakedown::formats
